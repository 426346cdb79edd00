"""Files as byte streams: decompression, the size limit, and failures in the user's terms."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from xopen import xopen

from data_pipeline.errors import UserError

MAX_RECORD_BYTES = 10_000_000


def too_large(location: str) -> UserError:
    return UserError(f"{location}: the record is over the limit of {MAX_RECORD_BYTES / 1e6:g} MB.")


def one_line(text: object) -> str:
    """A library's message or an odd file name, made fit for a line of output."""
    return " ".join(str(text).encode(errors="replace").decode().splitlines())


@contextmanager
def open_bytes(path: Path | None) -> Iterator[io.BufferedReader]:
    """A file or, for None, standard input. Either may be compressed.

    `peek` shows as much as a record may hold. A failure to read, however late, is a UserError.
    """
    with ExitStack() as stack:
        if path is None:
            file = io.BufferedReader(cast(Any, sys.stdin.buffer).raw, MAX_RECORD_BYTES)
            stack.callback(file.detach)
        else:
            file = stack.enter_context(open_raw(path))
        try:
            # A `.bin` file starts with a length, which can look like gzip's signature.
            contents: Any = file if path and path.suffix == ".bin" else xopen(file, "rb", threads=0)
            if contents is not file:
                contents = stack.enter_context(io.BufferedReader(contents, MAX_RECORD_BYTES))
            yield contents
        except UserError:
            raise
        except Exception as error:  # Each decompressor and parser has errors of its own.
            name = one_line(path or "stdin")
            raise UserError(f"{name} is damaged or cut short: {one_line(error)}") from error


def open_raw(path: Path) -> io.BufferedReader:
    """The file has no name, so that `xopen` goes by its contents: browsers unpack `.gz` files."""
    try:
        return io.BufferedReader(io.FileIO(os.open(path, os.O_RDONLY)), MAX_RECORD_BYTES)
    except OSError as error:
        raise UserError(f"Cannot read {one_line(path)}: {error.strerror}.") from error


def seekable(stream: io.BufferedReader) -> io.BufferedIOBase:
    """For formats that are read from their end. A pipe or a compressed file is loaded whole."""
    is_plain_file = isinstance(stream.raw, io.FileIO) and stream.seekable()
    return stream if is_plain_file else io.BytesIO(stream.read())
