"""A path, folder or glob to the files of one corpus, or of one split of it."""

import glob
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NoReturn

from data_pipeline.errors import UserError
from data_pipeline.readers.formats import Format, format_of, holds_records, uncompressed
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import one_line

_log = logging.getLogger(__name__)

_NEVER_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|citation|requirements|vocab|vocabulary|metadata"
    r"|dataset_infos?|all_(train|val|test)(?=\.txt$))(\..*)?",
    re.IGNORECASE,
)
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)"
    r"|(?P<test>test(?:ing)?))(?:set|data)?(?![a-z])"
)
# Notes and settings come as `.txt` and `.json`, so those count only where nothing surer is found.
_DOUBT = {Format.JSON: 1, Format.TEXT: 2, Format.UNKNOWN: 3, Format.FOREIGN: 4}


def find_files(data_path: str, options: ReadOptions) -> tuple[Path, list[str]]:
    """A folder, and the sorted paths within it of the files to read."""
    # Shells leave the tilde in `--data_path=~/data` alone.
    pattern = data_path if os.path.lexists(data_path) else os.path.expanduser(data_path)  # noqa: PTH111
    is_glob = not os.path.exists(pattern)  # noqa: PTH110  # Path.exists raises on a long name.
    matches = glob.glob(pattern, recursive=True) if is_glob else [pattern]  # noqa: PTH207
    if not matches:
        raise UserError(f"No file or folder matches {data_path!r}.")
    paths = [Path(match) for match in matches]
    if len(paths) == 1 and not paths[0].is_dir():
        return paths[0].parent, [paths[0].name]

    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    found = sorted({file.relative_to(root).as_posix() for path in paths for file in _walk(path)})
    names = _corpus_files(found, root, is_glob)
    if options.split or not is_glob:
        names = _one_split(names, root, options)
    return root, names


def _walk(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise UserError(f"Cannot list {one_line(error.filename)}: {error.strerror}.")

    if not path.is_dir():
        yield path
        return
    visited = set()
    for folder, subfolders, files in os.walk(path, onerror=refuse, followlinks=True):
        visited.add(Path(folder).resolve())
        skipped = {"__MACOSX"}
        if any(name.endswith(".bin") for name in files):
            skipped.add("chunked")  # See's `finished_files` holds every record twice.
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "."
            and name not in skipped
            and Path(folder, name).resolve() not in visited
        )
        yield from (Path(folder, name) for name in files if not name.startswith((".", "~$")))


def _corpus_files(found: list[str], root: Path, is_glob: bool) -> list[str]:
    formats = {
        name: format_of(name) for name in found if not _NEVER_DATA.fullmatch(PurePath(name).name)
    }
    doubt = min((_DOUBT.get(format_, 0) for format_ in formats.values()), default=None)
    if doubt is None or (doubt >= _DOUBT[Format.UNKNOWN] and not is_glob):
        raise UserError(
            f"{one_line(root)} holds no .txt, .story, .bin, .jsonl, .csv, .tsv, .parquet or .tgz "
            "file to read. Name other files with a path or a glob."
        )
    names = [name for name, format_ in formats.items() if _DOUBT.get(format_, 0) == doubt]
    # The same corpus is often kept in two forms, such as an archive and its contents.
    if other := next((name for name in names if formats[name] is not formats[names[0]]), None):
        raise UserError(
            f"{one_line(root)} mixes formats ({names[0]!r}, {other!r}). Choose one with a glob "
            f"such as {_glob_in(root, '**/*' + uncompressed(other).suffix + '*')}."
        )
    kept = set(names)
    names = [n for n in names if (plain := uncompressed(n).as_posix()) == n or plain not in kept]
    if left_out := sorted(formats.keys() - set(names)):
        examples = ", ".join(map(repr, left_out[:3]))
        _log.warning("Not reading %d other file(s) in %s: %s", len(left_out), root, examples)
    return names


def _one_split(names: list[str], root: Path, options: ReadOptions) -> list[str]:
    splits: dict[str | None, list[str]] = {}
    for name in names:
        splits.setdefault(_split_of(name, root, options), []).append(name)
    if len(splits) == 1:
        return names
    if chosen := splits.get(options.split):
        _log.info("Reading %d of %d files in %s: %s", len(chosen), len(names), root, options.split)
        return chosen
    examples = [files[0] for files in splits.values()]
    lacking = f" and has none named for {options.split}" if options.split else ""
    raise UserError(
        f"{one_line(root)} mixes splits ({', '.join(map(repr, examples))}){lacking}. Choose files "
        f"with a glob such as {_glob_in(root, re.sub(r'[0-9]+', '*', examples[-1]))}."
    )


def _split_of(name: str, root: Path, options: ReadOptions) -> str | None:
    """The last split that a file's path names."""
    words = name.lower()
    # A single article called `train-crash.txt` is about trains.
    if _SPLIT_WORD.search(words) and (
        format_of(name) is Format.STORY
        or (format_of(name) is Format.TEXT and not holds_records(root / name, options))
    ):
        words = words.rpartition("/")[0]
    return [None, *(match.lastgroup for match in _SPLIT_WORD.finditer(words))][-1]


def _glob_in(root: Path, pattern: str) -> str:
    return repr(f"{glob.escape(str(root))}/{pattern}")
