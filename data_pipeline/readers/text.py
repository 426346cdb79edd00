"""Bytes to numbered lines of bounded length."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path

import chardet

from data_pipeline.errors import UserError
from data_pipeline.readers.streams import MAX_RECORD_BYTES, one_line, open_bytes, too_large

Pieces = Iterator[str]  # Lines with their endings. One that is over the limit comes in several.
Lines = Iterator[tuple[int, str]]  # Numbered from 1, without their endings.

ASCII_WHITESPACE = " \t\n\r\v\f"

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
# Any bytes pass for Windows-1252, so text in it is refused where it is plainly something else: the
# lead and trail bytes of UTF-8, or the run of accents that another script's code page gives.
_TRAIL = f"[{bytes(range(0x80, 0xC0)).decode('cp1252', 'ignore')}]"
_ODD_TRAIL = f"(?![’‘”“…–—»«›‹®™´°²³šžŠŽœ\xa0\xad]){_TRAIL}"  # The rest do follow accents.
_GARBLED = re.compile(
    f"[ÂÃ]{_TRAIL}|[a-z][Â-Å]|[Ä-ô]{_ODD_TRAIL}|[à-ô]{_TRAIL}{_ODD_TRAIL}|([Ä-ß]{_TRAIL}){{2}}"
    "|[À-ÿ]{5}"
)


def read_lines(path: Path) -> Lines:
    """The lines of a text file that may be compressed. Only LF and CRLF end a line."""
    name = one_line(path)
    with open_bytes(path) as stream:
        yield from numbered(decode(stream, name, newline="\n"), name)


def decode(
    stream: io.BufferedReader, name: str, encoding: str = "", newline: str | None = None
) -> Pieces:
    """Text in one encoding throughout. `newline` is as for `open`."""
    head = stream.peek()
    codec = encoding or _detect(head)
    is_unsure = not encoding and codec == "cp1252"
    # An escaped byte fails below, where the number of its line is known.
    text = io.TextIOWrapper(stream, codec, errors="surrogateescape", newline=newline)
    number = 1
    try:
        while piece := text.readline(MAX_RECORD_BYTES + 2):
            if number == 1:
                piece = piece.removeprefix("\ufeff")
                if "\0" in piece.rstrip("\0\r\n"):  # A binary file, or UTF-16 without its mark.
                    raise UnicodeError
            if not piece.isascii():
                piece.encode()
                if is_unsure and _GARBLED.search(piece):
                    raise UnicodeError
            yield piece
            number += piece.endswith("\n")
    except UnicodeError as error:
        if is_unsure:  # In damaged UTF-8, it is the sound characters that look garbled.
            number = head.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        known = encoding or "UTF-8, Windows-1252, or UTF-16 with a byte-order mark"
        raise UserError(
            f"{name}:{number}: the file has a damaged character, or is not text in {known}. "
            "Save the file as UTF-8, or name its encoding with --encoding."
        ) from error
    finally:
        with contextlib.suppress(ValueError):  # The stream is the caller's, who may have closed it.
            text.detach()


def numbered(pieces: Pieces, name: str) -> Lines:
    for number, piece in enumerate(pieces, 1):
        line = piece.removesuffix("\n").removesuffix("\r")
        if len(line) > MAX_RECORD_BYTES:
            raise too_large(f"{name}:{number}")
        yield number, line


def _detect(head: bytes) -> str:
    found = chardet.detect(
        head,
        max_bytes=MAX_RECORD_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return "utf-8" if found["encoding"] in (None, "ascii") else found["encoding"]
