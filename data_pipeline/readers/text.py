"""Bytes to numbered lines of bounded length."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import EncodingDetector, UnicodeDammit

from data_pipeline.errors import UserError
from data_pipeline.readers.streams import MAX_RECORD_BYTES, one_line, open_bytes, too_large

Lines = Iterator[tuple[int, str]]

ASCII_WHITESPACE = " \t\n\r\v\f"

# What other scripts' code pages and damaged UTF-8 look like when read as Windows-1252.
_GARBLED = re.compile(r"[À-ÿ]{5}|â€|Ã[¡-º]|(?:[ÐÑ][^\x00-\x7f]){3}")


def read_lines(path: Path) -> Lines:
    """The lines of a text file that may be compressed, numbered from 1, without their endings.

    Only LF and CRLF end a line.
    """
    with open_bytes(path) as stream:
        yield from split_lines(stream, one_line(path), newline="\n")


def split_lines(stream: io.BufferedReader, name: str, newline: str | None = None) -> Lines:
    """Numbered lines of UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark.

    `newline` is as for `open`: by default a lone CR ends a line too.
    """
    head = stream.peek(4)[:4]
    after_mark, marked = EncodingDetector.strip_byte_order_mark(head)
    stream.read(len(head) - len(after_mark))
    # Unmarked bytes pass through Latin-1 unchanged and are decoded a line at a time, because a
    # stream's first byte outside ASCII can come at any point.
    text = io.TextIOWrapper(stream, marked or "latin-1", errors="surrogateescape", newline=newline)
    number = 0
    try:
        while line := text.readline(MAX_RECORD_BYTES + 2):
            number += 1
            line = line.removesuffix("\n").removesuffix("\r")
            if len(line) > MAX_RECORD_BYTES:
                raise too_large(f"{name}:{number}")
            if marked:
                line.encode()  # Fails on an escaped byte, which gives the error its line.
            elif not line.isascii():
                line = _decode(line.encode("latin-1"))
            if number == 1 and "\0" in line.rstrip("\0"):
                raise UnicodeError  # A binary file, or UTF-16 without its mark.
            yield number, line
    except UnicodeError as error:
        raise UserError(
            f"{name}:{max(number, 1)}: this is not text in UTF-8, Windows-1252, or UTF-16 with a "
            "byte-order mark. Save the file as UTF-8."
        ) from error
    finally:
        if not stream.closed:
            text.detach()  # The stream is the caller's to close.


def _decode(line: bytes) -> str:
    # The space keeps U+FEFF at the start of a line from being taken for a byte-order mark.
    decoded = UnicodeDammit(b" " + line, ["utf-8", "windows-1252", "latin-1"])
    text = str(decoded.unicode_markup)[1:]
    if decoded.original_encoding != "utf-8" and _GARBLED.search(text):
        raise UnicodeError
    return text
