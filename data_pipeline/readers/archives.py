"""The `.story` files in a tar archive, read in one pass without unpacking."""

import io
import tarfile
from collections.abc import Container, Iterator
from pathlib import PurePosixPath
from typing import IO, cast

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.stories import read_article
from data_pipeline.readers.streams import MAX_RECORD_BYTES, one_line, too_large
from data_pipeline.readers.text import split_lines


class _ForwardReader:
    """Keeps `tarfile`, which trusts the sizes in headers, from looping or allocating at will."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.tell = stream.tell
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_RECORD_BYTES:
            raise tarfile.ReadError("a header gives a false size")
        self.last_read = self._stream.read(size)
        return self.last_read

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise tarfile.ReadError("a header gives a false size")
        return self._stream.seek(position)

    def seekable(self) -> bool:
        return True


def read_archive(
    stream: io.BufferedReader, path: str, wanted: Container[str] | None
) -> Iterator[Document]:
    """The stories whose names are `wanted` (None: all), in the archive's order."""
    reader, has_stories = _ForwardReader(stream), False
    try:
        with tarfile.open(fileobj=cast(IO[bytes], reader), mode="r:") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # Or it keeps every header.
                name = PurePosixPath(one_line(member.name))
                if not member.isfile() or name.suffix.lower() != ".story" or name.name[0] == ".":
                    continue
                has_stories = True
                if wanted is None or name.stem in wanted:
                    location = f"{path}/{name}"
                    if member.size > MAX_RECORD_BYTES:
                        raise too_large(f"{location}:1")
                    contents = cast(io.BufferedReader, archive.extractfile(member))
                    yield read_article(split_lines(contents, location), name.stem, location, True)
        # `tarfile` takes a broken or missing header for the end of the archive.
        if reader.last_read != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("a header is broken or missing")
    except (tarfile.TarError, ValueError, OverflowError, IndexError, RecursionError) as error:
        raise UserError(f"{path} is not a whole tar archive: {one_line(error)}.") from error
    while stream.read(1 << 20):  # The compressor's checksum is at the very end.
        pass
    if not has_stories:
        raise UserError(f"{path} holds no .story files. Unpack it and name the files to read.")
