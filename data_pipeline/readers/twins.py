"""Finds the file that holds the summaries of another's articles."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from data_pipeline.errors import UserError
from data_pipeline.readers.formats import (
    COMPRESSION_SUFFIXES,
    DataFile,
    Format,
    format_of,
    suffix_of,
    uncompressed,
)

SOURCE_SUFFIXES = (".source", ".src")
TARGET_SUFFIXES = (".target", ".tgt")

_TARGET_OF = {"source": "target", "src": "tgt"}
_SOURCE_WORD = re.compile(r"(?<![a-z])(source|src)(?![a-z])(?!.*(source|src))", re.IGNORECASE)

_log = logging.getLogger(__name__)


def target_beside(source: Path) -> Path | None:
    """`test.target` for `test.source`, or `tgt-val.txt` for `src-val.txt`, if it exists."""
    name = uncompressed(source.name).name
    wanted = _SOURCE_WORD.sub(lambda word: _TARGET_OF[word[0].lower()], name).lower()
    if wanted == name.lower():
        return None
    names = [wanted + suffix for suffix in ("", *COMPRESSION_SUFFIXES)]
    if beside := next(filter(Path.is_file, map(source.with_name, names)), None):
        return beside
    if name.islower():  # Listing the folder for each of its many files would be slow.
        return None
    siblings = {path.name.lower(): path for path in source.parent.iterdir()}
    return next((siblings[name] for name in names if name in siblings), None)


def with_twin_file(files: Sequence[DataFile], summaries: Path) -> list[DataFile]:
    """Two files are paired line by line, unless --format=text made each one text."""
    if len(files) > 1:
        raise UserError(
            f"The articles are in {len(files)} files, so --summary_path needs a folder."
        )
    return [_paired(files[0], summaries, Format.LINES)]


def with_twin_folder(
    files: Sequence[DataFile], root: Path, summaries: Mapping[str, Path]
) -> list[DataFile]:
    """Pairs files of the same name, or of the same name but for its suffix.

    `summaries` has every file in `root`, by its path within it.
    """
    by_stem: dict[str, list[Path]] = {}
    for name, path in summaries.items():
        by_stem.setdefault(_stem(name), []).append(path)
    paired = []
    for file in files:
        twins = [summaries[file.name]] if file.name in summaries else by_stem.get(_stem(file.name))
        if not twins or len(twins) > 1:
            count = "several summaries" if twins else "no summary"
            raise UserError(f"{root} has {count} named like the article {file.name!r}.")
        paired.append(_paired(file, twins[0], Format.TEXT))
    if unused := len(summaries) - len({file.twin for file in paired}):
        _log.info("%d file(s) in %s belong to none of the articles that are read.", unused, root)
    return paired


def _paired(file: DataFile, twin: Path, usual: Format) -> DataFile:
    if file.format not in (None, Format.TEXT, Format.LINES):
        raise UserError(
            f"--summary_path goes with plain text, but {file.name} is {file.format}. "
            "Name its summaries with --summary_column."
        )
    if format_of(twin) not in (None, Format.TEXT, Format.LINES):
        raise UserError(f"--summary_path takes plain text, not {suffix_of(twin)} files.")
    return file._replace(format=file.format or usual, twin=twin)


def _stem(name: str) -> str:
    return uncompressed(name).with_suffix("").as_posix().lower()
