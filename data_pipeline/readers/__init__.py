"""Every input format as a stream of Documents. `docs/input-formats.md` describes them.

TensorFlow is imported only when a `.bin` file or a TensorFlow Datasets corpus is read.
"""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from data_pipeline import synthetic
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.discovery import find_files, matching_paths, split_of, walk
from data_pipeline.readers.dispatch import read_file
from data_pipeline.readers.formats import DataFile, Format, uncompressed
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.splits import split_named_by
from data_pipeline.readers.stories import find_url_list, read_url_list
from data_pipeline.readers.streams import open_raw
from data_pipeline.readers.tfds import read_tfds, tfds_files
from data_pipeline.readers.twins import target_beside

__all__ = [
    "ReadOptions",
    "fingerprint",
    "is_on_disk",
    "named_split",
    "paths_behind",
    "read_documents",
]

_log = logging.getLogger(__name__)

# Raise this when the same bytes come to be read differently, so that old preparations lapse.
_READER_VERSION = 2
_DEFAULTS = ReadOptions()


def read_documents(data_path: str, options: ReadOptions = _DEFAULTS) -> Iterator[Document]:
    """Streams a Document for every record, empty ones included, in a stable order.

    `data_path` is a file, a folder, a glob, `-`, `tfds:NAME[:SPLIT]` or `synthetic[:SPLIT]`.
    Missing data is refused by this call; a malformed record, when the stream reaches it.
    """
    if options.summary_path and not is_on_disk(data_path):
        raise UserError(f"--summary_path goes with files, and not with {data_path}.")
    if data_path == "-":
        format_ = Format(options.format) if options.format else None
        documents = read_file(DataFile(None, "stdin", format_), options)
    elif _is_synthetic(data_path):
        documents = synthetic.generate(_split_after_colon(data_path, options))
    elif data_path.startswith("tfds:"):
        documents = read_tfds(*_tfds_name_and_split(data_path, options), options)
    else:
        documents = _read_files(data_path, find_files(data_path, options), options)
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

    add(_READER_VERSION, replace(options, url_lists="", summary_path=""))
    if _is_synthetic(data_path):
        add(*read_documents(data_path, options))
    elif data_path.startswith("tfds:"):
        name, split = _tfds_name_and_split(data_path, options)
        add(name, split, *map(_hash_file, tfds_files(name, split, options)))
    else:
        files = find_files(data_path, options)
        for file in files:
            add(file.name, *(_hash_file(path) for path in (file.path, file.twin) if path))
        if _uses_url_list(files, options):
            add(_hash_file(find_url_list(options)))
    return digest.hexdigest()


def is_on_disk(data_path: str) -> bool:
    return data_path not in ("", "-") and data_path.partition(":")[0] not in ("tfds", "synthetic")


def paths_behind(data_path: str) -> list[Path]:
    """The files and folders that reading `data_path` could touch. Missing data is refused."""
    paths = matching_paths(data_path)[0] if is_on_disk(data_path) else []
    files = [file for path in paths for file in walk(path)]
    return [*paths, *files, *filter(None, map(target_beside, set(paths) & set(files)))]


def named_split(data_path: str, options: ReadOptions) -> str | None:
    """The split that the data to be read is named for, if all of it is named for one."""
    if _is_synthetic(data_path):
        return _split_after_colon(data_path, options)
    if data_path.startswith("tfds:"):
        return split_named_by(_tfds_name_and_split(data_path, options)[1])
    files = find_files(data_path, options) if data_path != "-" else []
    splits = {split_of(file.path, file.name, options) for file in files if file.path}
    if splits == {None}:  # A folder's own name counts last.
        return split_named_by(Path(data_path).name) if Path(data_path).is_dir() else None
    return splits.pop() if len(splits) == 1 else None


def _is_synthetic(data_path: str) -> bool:
    return data_path.partition(":")[0] == "synthetic"


def _split_after_colon(name: str, options: ReadOptions) -> str:
    return name.partition(":")[2] or options.split or "train"


def _tfds_name_and_split(data_path: str, options: ReadOptions) -> tuple[str, str]:
    name = data_path.removeprefix("tfds:")
    return name.partition(":")[0], _split_after_colon(name, options)


def _hash_file(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} can be read only once. Save it to a file and name that.")
    with open_raw(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _uses_url_list(files: list[DataFile], options: ReadOptions) -> bool:
    return bool(options.url_lists) and files[0].format in (Format.STORY, Format.TAR)


def _read_files(data_path: str, files: list[DataFile], options: ReadOptions) -> Iterator[Document]:
    if _uses_url_list(files, options):
        url_list = find_url_list(options)
        return _read_listed_stories(data_path, files, options, url_list, read_url_list(url_list))
    if options.split and files[0].format is Format.TAR:
        _log.warning("Reading every story in %s; --url_lists would select a split.", files[0].name)
    is_folder = not matching_paths(data_path)[1] and not options.is_for_scoring
    return _read_each(files, options, once=is_folder)


def _read_each(files: list[DataFile], options: ReadOptions, once: bool) -> Iterator[Document]:
    """If `once`, two files of records that open with the same article are taken for copies."""
    openings: dict[int, str] = {}
    for file in files:
        for index, document in enumerate(read_file(file, options)):
            if once and index == 0 and file.format not in (None, Format.TEXT, Format.STORY):
                letters = "".join(filter(str.isalnum, document.article)).lower()
                if letters and openings.setdefault(hash(letters), file.name) != file.name:
                    raise UserError(
                        f"{file.path} begins with the same article as {openings[hash(letters)]}, "
                        "so it seems a copy. Name one of them, or both with a glob."
                    )
            yield document


def _read_listed_stories(
    data_path: str,
    files: list[DataFile],
    options: ReadOptions,
    url_list: Path,
    places: dict[str, int],
) -> Iterator[Document]:
    if files[0].format is Format.STORY:
        # Loose files can be taken in the list's order, which is that of See's own data.
        listed = {places.get(uncompressed(file.name).stem, 0): file for file in files}
        files = [listed[place] for place in sorted(listed) if place]
    count = 0
    for file in files:
        for document in read_file(file, options, places):
            count += 1
            yield document
    if not count:
        raise UserError(f"None of the stories that {url_list} lists is in {data_path}.")
    if count < len(places):
        _log.warning("Found %d of the %d stories that %s lists.", count, len(places), url_list)
