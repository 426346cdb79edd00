"""Every input format as a stream of Documents. `docs/input-formats.md` describes them.

TensorFlow is imported only when a `.bin` file or a TensorFlow Datasets corpus is read.
"""

import hashlib
import io
import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from data_pipeline import synthetic
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin
from data_pipeline.readers.discovery import find_files
from data_pipeline.readers.formats import Format, format_of, read_file, read_text, uncompressed
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.stories import find_url_list, read_url_list
from data_pipeline.readers.streams import decompressed, open_raw
from data_pipeline.readers.text import split_lines
from data_pipeline.readers.tfds import read_tfds, tfds_files

__all__ = ["ReadOptions", "fingerprint", "read_documents"]

_log = logging.getLogger(__name__)

# Raise this when the same bytes come to be read differently, so that old preparations lapse.
_READER_VERSION = 1
_DEFAULTS = ReadOptions()


def read_documents(data_path: str, options: ReadOptions = _DEFAULTS) -> Iterator[Document]:
    """Streams a Document for every record, empty ones included, in a stable order.

    `data_path` is a file, a folder, a glob, `-`, `tfds:NAME[:SPLIT]` or `synthetic[:SPLIT]`.
    Missing data is refused by this call; a malformed record, when the stream reaches it.
    """
    if data_path == "-":
        documents = _read_standard_input(options)
    elif _is_synthetic(data_path):
        documents = synthetic.generate(data_path.partition(":")[2] or options.split or "train")
    elif data_path.startswith("tfds:"):
        documents = read_tfds(*_tfds_name_and_split(data_path, options), options)
    else:
        documents = _read_files(*find_files(data_path, options), options)
    if options.tokenized:
        return (replace(document, tokenized=True) for document in documents)
    return documents


def fingerprint(data_path: str, options: ReadOptions = _DEFAULTS) -> str:
    """A digest of all that decides what `read_documents` yields, but not of where the data is."""
    if data_path == "-":
        raise UserError("Standard input can be read only once. Save it to a file and name that.")
    digest = hashlib.sha256()

    def add(*parts: object) -> None:
        digest.update(ascii(parts).encode())

    add(_READER_VERSION, replace(options, url_lists=""))
    if _is_synthetic(data_path):
        add(*read_documents(data_path, options))
    elif data_path.startswith("tfds:"):
        name, split = _tfds_name_and_split(data_path, options)
        add(name, split, *map(_hash_file, tfds_files(name, split)))
    else:
        root, names = find_files(data_path, options)
        for name in names:
            add(name, _hash_file(root / name))
        if _uses_url_list(names, options):
            add(_hash_file(find_url_list(options)))
    return digest.hexdigest()


def _is_synthetic(data_path: str) -> bool:
    return data_path.partition(":")[0] == "synthetic"


def _tfds_name_and_split(data_path: str, options: ReadOptions) -> tuple[str, str]:
    name, _, split = data_path.removeprefix("tfds:").partition(":")
    return name, split or options.split or "train"


def _hash_file(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} can be read only once. Save it to a file and name that.")
    with open_raw(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_standard_input(options: ReadOptions) -> Iterator[Document]:
    with decompressed(cast(io.BufferedReader, sys.stdin.buffer), "stdin") as stream:
        yield from read_text(split_lines(stream, "stdin"), Origin("stdin", "stdin"), options)


def _uses_url_list(names: list[str], options: ReadOptions) -> bool:
    return bool(options.url_lists) and format_of(names[0]) in (Format.STORY, Format.ARCHIVE)


def _read_files(root: Path, names: list[str], options: ReadOptions) -> Iterator[Document]:
    if _uses_url_list(names, options):
        url_list = find_url_list(options)
        return _read_listed_stories(root, names, options, url_list, read_url_list(url_list))
    if options.split and format_of(names[0]) is Format.ARCHIVE:
        _log.warning("Reading every story in %s; --url_lists would select a split.", names[0])
    return (document for name in names for document in read_file(root / name, name, options, None))


def _read_listed_stories(
    root: Path, names: list[str], options: ReadOptions, url_list: Path, places: dict[str, int]
) -> Iterator[Document]:
    if format_of(names[0]) is Format.STORY:
        # Loose files can be taken in the list's order, which is that of See's own data.
        listed = {places.get(uncompressed(name).stem, 0): name for name in names}
        names = [listed[place] for place in sorted(listed) if place]
    count = 0
    for name in names:
        for document in read_file(root / name, name, options, places):
            count += 1
            yield document
    if not count:
        raise UserError(f"None of the stories that {url_list} lists is in {root}.")
    if count < len(places):
        _log.warning("Found %d of the %d stories that %s lists.", count, len(places), url_list)
