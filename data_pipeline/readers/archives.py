"""The `.story` files in a tar archive, read in one pass without unpacking."""

import io
import tarfile
from collections.abc import Container, Iterator
from pathlib import PurePosixPath
from typing import Any, Self, cast

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.stories import read_article
from data_pipeline.readers.streams import MAX_RECORD_BYTES, one_line, seekable, too_large
from data_pipeline.readers.text import decode, numbered


class _CheckedHeader(tarfile.TarInfo):
    """By itself, `tarfile` takes a broken or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            header = super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError("a header is broken or missing") from error
        if header.size < 0:
            raise tarfile.ReadError("a header gives a false size")
        return header


def read_archive(
    stream: io.BufferedReader, path: str, wanted: Container[str] | None, encoding: str
) -> Iterator[Document]:
    """The stories whose names are `wanted` (None: all), in the archive's order."""
    file, has_stories = stream if stream.seekable() else seekable(stream), False
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_CheckedHeader) as archive:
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
                    contents = cast(io.BufferedReader, archive.extractfile(member)).read()
                    story: Any = io.BufferedReader(io.BytesIO(contents), len(contents) + 1)
                    lines = numbered(decode(story, location, encoding), location)
                    yield read_article(lines, name.stem, location, True)
    except (tarfile.TarError, ValueError, OverflowError, IndexError, RecursionError) as error:
        raise UserError(f"{path} is not a whole tar archive: {one_line(error)}.") from error
    while stream.read(1 << 20):  # The compressor's checksum is at the very end.
        pass
    if not has_stories:
        raise UserError(f"{path} holds no .story files. Unpack it and name the files to read.")
