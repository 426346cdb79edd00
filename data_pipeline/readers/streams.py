"""Files as byte streams: decompression, the size limit, and failures in the user's terms."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from data_pipeline.errors import UserError

MAX_RECORD_BYTES = 10_000_000
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")

# Whole signatures, since a `.bin` file starts with a length that may look like part of one.
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_DOWNLOADS = {
    "cnn_stories.tgz": "https://cs.nyu.edu/~kcho/DMQA/",
    "dailymail_stories.tgz": "https://cs.nyu.edu/~kcho/DMQA/",
}


def too_large(location: str) -> UserError:
    return UserError(f"{location}: the record is over the limit of {MAX_RECORD_BYTES / 1e6:g} MB.")


def one_line(text: object) -> str:
    """A library's message or an odd file name, made fit for a line of output."""
    return " ".join(str(text).encode(errors="replace").decode().splitlines())


@contextmanager
def decompressed(stream: io.BufferedReader, name: str) -> Iterator[io.BufferedReader]:
    """The stream's contents. A failure to read them, however late, becomes a UserError."""
    try:
        for signature, decompress in _DECOMPRESSORS.items():
            if re.match(signature, stream.peek(10)):
                with decompress(stream) as contents:
                    yield contents
                return
        yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{name} is damaged or cut short: {one_line(error)}") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Opens a file that may be compressed."""
    with open_raw(path) as file, decompressed(file, one_line(path)) as stream:
        yield stream


def open_raw(path: Path) -> io.BufferedReader:
    try:
        return cast(io.BufferedReader, path.open("rb"))
    except OSError as error:
        raise UserError(f"Cannot read {one_line(path)}: {error.strerror}.") from error


def refuse_web_page(stream: io.BufferedReader, path: Path) -> None:
    """A failed download often leaves the server's error page under the expected name."""
    if _WEB_PAGE.match(stream.peek(512)):
        raise UserError(
            f"{one_line(path)} is a web page, so its download failed. Fetch {one_line(path.name)} "
            f"by hand from {_DOWNLOADS.get(path.name, 'its source')} and put it in "
            f"{one_line(path.absolute().parent)}."
        )
