"""A path, folder or glob to the files of one corpus, or of one split of it."""

import glob
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NoReturn

from data_pipeline.errors import UserError
from data_pipeline.files import expanded
from data_pipeline.readers import twins
from data_pipeline.readers.dispatch import holds_records
from data_pipeline.readers.formats import (
    FOREIGN_SUFFIXES,
    DataFile,
    Format,
    format_of,
    suffix_of,
    uncompressed,
)
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.splits import split_named_by
from data_pipeline.readers.streams import one_line

_log = logging.getLogger(__name__)

_NEVER_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|citation|requirements|vocab|vocabulary|metadata"
    r"|dataset_infos?|dataset_dict|attn_vis_data|cache-\w+(?=\.arrow$)"
    r"|all_(train|val|test)(?=\.txt$))(\..*)?",
    re.IGNORECASE,
)
# A folder's files of these formats count only where it has none of another, or of an earlier one.
_OFTEN_COPIES = (Format.LINES, Format.ARROW)
_OFTEN_NOTES = (Format.JSON, Format.TEXT, Format.XLSX, None)
_VERSION = re.compile(r"(?<![^/])(v?\d+\.\d+\.\d+|v\d+(\.\d+)?)/", re.IGNORECASE)
_SUMMARY_FOLDER = re.compile(
    r"(?<![^/])(summar(y|ies)|highlights|references?|targets?)/", re.IGNORECASE
)


def find_files(data_path: str, options: ReadOptions) -> list[DataFile]:
    """The files to read, sorted by path."""
    paths, is_glob = matching_paths(data_path)
    is_alone = len(paths) == 1 and not paths[0].is_dir()
    if is_alone:
        root, names = paths[0].parent, [paths[0].name]
    else:
        root, found = _all_files(paths)
        names = _corpus_files(found, root, is_glob, options)
    if is_glob or not is_alone:
        is_chosen = is_glob and split_named_by(PurePath(data_path).name) is not None
        names = _one_split(names, root, is_glob, is_chosen, options)
    if not is_glob and not is_alone:
        _refuse_second_copies(names, root, options)
    files = [_data_file(root / name, name, is_alone, options) for name in names]
    if options.summary_path:
        return _with_named_twins(files, options.summary_path)
    return [_with_own_twin(file, options) for file in files]


def matching_paths(data_path: str) -> tuple[list[Path], bool]:
    """The files and folders that a path or a glob stands for, and whether it is a glob."""
    pattern = expanded(data_path)
    is_glob = not os.path.exists(pattern)  # noqa: PTH110  # Path.exists raises on a long name.
    matches = glob.glob(pattern, recursive=True) if is_glob else [pattern]  # noqa: PTH207
    if not matches:
        raise UserError(f"No file or folder matches {data_path!r}.")
    return [Path(match) for match in matches], is_glob


def _data_file(path: Path, name: str, is_alone: bool, options: ReadOptions) -> DataFile:
    if options.format:
        return DataFile(path, name, Format(options.format), is_alone=is_alone)
    if suffix_of(name) in FOREIGN_SUFFIXES:
        raise UserError(f"Cannot read {one_line(path)}. Unpack it, or save it as CSV or text.")
    if suffix_of(name) in twins.TARGET_SUFFIXES and not options.is_for_scoring:
        raise UserError(
            f"{one_line(path)} holds summaries, by its suffix. Name the file of the articles or, "
            "if this is it, add --format=lines."
        )
    format_ = format_of(name)  # Spreadsheets and LeafNATS call their tables `.txt` too.
    return DataFile(path, name, None if format_ is Format.TEXT else format_, is_alone=is_alone)


def _with_named_twins(files: list[DataFile], summary_path: str) -> list[DataFile]:
    paths, is_glob = matching_paths(summary_path)
    if not is_glob and not paths[0].is_dir():
        return twins.with_twin_file(files, paths[0])
    root, names = _all_files(paths)
    return twins.with_twin_folder(files, root, {name: root / name for name in names})


def _with_own_twin(file: DataFile, options: ReadOptions) -> DataFile:
    if file.format is not Format.LINES or file.path is None:
        return file
    twin = twins.target_beside(file.path)
    is_source = suffix_of(file.name) in twins.SOURCE_SUFFIXES
    if twin is None and "summary" in options.needs and (is_source or not options.is_for_scoring):
        raise UserError(
            f"{one_line(file.path)} has no summaries beside it. Name them with --summary_path."
        )
    return file._replace(twin=twin)


def _all_files(paths: list[Path]) -> tuple[Path, list[str]]:
    """A folder, and the sorted paths within it of all files in or among `paths`."""
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    names = {file.relative_to(root).as_posix() for path in paths for file in walk(path)}
    return root, sorted(name for name in names if not _NEVER_DATA.fullmatch(PurePath(name).name))


def walk(path: Path) -> Iterator[Path]:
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


def _doubt(name: str, options: ReadOptions) -> int:
    format_ = format_of(name)
    if format_ is not None and format_ == options.format:
        return -1
    if suffix_of(name) in FOREIGN_SUFFIXES:
        return 3 + len(_OFTEN_NOTES)
    if format_ in _OFTEN_COPIES or (format_ is Format.XLSX and split_named_by(name)):
        return 1
    return 2 + _OFTEN_NOTES.index(format_) if format_ in _OFTEN_NOTES else 0


def _corpus_files(found: list[str], root: Path, is_glob: bool, options: ReadOptions) -> list[str]:
    if any(suffix_of(name) in twins.SOURCE_SUFFIXES for name in found):
        found = [name for name in found if suffix_of(name) not in twins.TARGET_SUFFIXES]
    doubts = {name: _doubt(name, options) for name in found}
    least = min(doubts.values(), default=0)
    names = [name for name in found if doubts[name] == least]
    if not names or (format_of(names[0]) is None and not is_glob and not options.format):
        raise UserError(
            f"{one_line(root)} holds no file with a suffix such as .txt, .jsonl or .csv. "
            "Name other files with a path or a glob, or their format with --format."
        )
    # The same corpus is often kept in two forms, such as an archive and its contents.
    if other := next((name for name in names if format_of(name) != format_of(names[0])), None):
        raise UserError(
            f"{one_line(root)} mixes formats ({names[0]!r}, {other!r}). Choose one with --format, "
            f"or a glob such as {_glob_in(root, '**/*' + uncompressed(other).suffix + '*')}."
        )
    kept = set(names)
    names = [n for n in names if (plain := uncompressed(n).as_posix()) == n or plain not in kept]
    if format_of(names[0]) is Format.ARROW:  # Hugging Face's record of the folder.
        found = [name for name in found if PurePath(name).name != "state.json"]
    if left_out := sorted(set(found) - set(names)):
        examples = ", ".join(map(repr, left_out[:3]))
        _log.warning("Not reading %d other file(s) in %s: %s", len(left_out), root, examples)
    return names


def _one_split(
    names: list[str], root: Path, is_glob: bool, is_chosen: bool, options: ReadOptions
) -> list[str]:
    """A glob `is_chosen` if it names a split itself, as `val_*.bin` does."""
    if is_glob and not options.split:
        return names
    splits: dict[str | None, list[str]] = {}
    for name in names:
        splits.setdefault(split_of(root / name, name, options), []).append(name)
    if len(splits) == 1:
        (only,) = splits
        if options.insists_on_split and only not in (None, options.split) and not is_chosen:
            raise UserError(
                f"{one_line(root)} holds {only} data ({names[0]!r}), and none for {options.split}. "
                f"To use it all the same, add --split={only}."
            )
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


def split_of(path: Path, name: str, options: ReadOptions) -> str | None:
    """The last split that a file's `name`, its path within a corpus, mentions."""
    format_ = Format(options.format) if options.format else format_of(name)
    is_unsettled = format_ is Format.TEXT and not options.format
    # A single article called `train-crash.txt` is about trains.
    is_one_article = (
        split_named_by(name)
        and format_ in (Format.STORY, Format.TEXT)
        and not (is_unsettled and holds_records(DataFile(path, name, is_alone=False), options))
    )
    return split_named_by(name.rpartition("/")[0] if is_one_article else name)


def _refuse_second_copies(names: list[str], root: Path, options: ReadOptions) -> None:
    """Subfolders that are versions of each other, or summaries beside their articles."""
    unversioned: dict[str, str] = {}
    for name in names:
        key = re.sub(r"\d+-of-\d+.*", "", _VERSION.sub("", name)) if _VERSION.search(name) else name
        other = unversioned.setdefault(key, name)
        if PurePath(other).parent != PurePath(name).parent:
            raise UserError(
                f"{one_line(root)} holds two versions of the data ({other!r}, {name!r}). "
                f"Name one folder, such as {one_line((root / name).parent)}."
            )
    marked = [name for name in names if _SUMMARY_FOLDER.search(name)]
    stems = {PurePath(name).stem for name in set(names) - set(marked)}
    twin = next((name for name in marked if PurePath(name).stem in stems), None)
    if twin and format_of(twin) is Format.TEXT and not options.summary_path:
        raise UserError(
            f"{one_line(root)} holds summaries beside their articles ({twin!r}). Name the "
            "articles' folder with --data_path, and the summaries' with --summary_path."
        )


def _glob_in(root: Path, pattern: str) -> str:
    return repr(f"{glob.escape(str(root))}/{pattern}")
