"""The input formats, and the one that a file's name gives."""

from enum import StrEnum, auto
from pathlib import Path, PurePath
from typing import NamedTuple

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


class Format(StrEnum):
    """The values of --format."""

    TEXT = auto()
    LINES = auto()
    STORY = auto()
    TAR = auto()
    JSONL = auto()
    JSON = auto()
    CSV = auto()
    TSV = auto()
    RAW_TSV = auto()
    XLSX = auto()
    PARQUET = auto()
    ARROW = auto()
    BIN = auto()
    LEAFNATS = auto()


_SUFFIXES = {
    Format.TEXT: (".txt", ".text"),
    Format.LINES: (".source", ".src", ".target", ".tgt"),
    Format.STORY: (".story",),
    Format.TAR: (".tar", ".tgz", ".tbz2", ".txz"),
    Format.JSONL: (".jsonl", ".ndjson", ".jsonlines"),
    Format.JSON: (".json",),
    Format.CSV: (".csv",),
    Format.TSV: (".tsv", ".tab"),
    Format.XLSX: (".xlsx", ".xlsm"),
    Format.PARQUET: (".parquet", ".pq"),
    Format.ARROW: (".arrow", ".feather"),
    Format.BIN: (".bin",),
}
_FORMATS = {suffix: format_ for format_, suffixes in _SUFFIXES.items() for suffix in suffixes}
FOREIGN_SUFFIXES = (".zip", ".7z", ".xls", ".ods", ".doc", ".docx", ".rtf", ".pdf", ".pkl")


class DataFile(NamedTuple):
    """One file of a corpus.

    Attributes:
        path: None for standard input.
        name: Its path within the corpus. It goes into ids, which so outlast a move of the data.
        format: None where neither its suffix nor a flag settles that.
        twin: The file that holds its summaries, if that is another.
        is_alone: It is the whole corpus, and was not found in a folder.
    """

    path: Path | None
    name: str
    format: Format | None = None
    twin: Path | None = None
    is_alone: bool = True


def uncompressed(name: str | PurePath) -> PurePath:
    """`a/b.csv.gz` -> `a/b.csv`."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def suffix_of(name: str | PurePath) -> str:
    """`a/b.CSV.gz` -> `.csv`."""
    return uncompressed(name).suffix.lower()


def format_of(name: str | PurePath) -> Format | None:
    return _FORMATS.get(suffix_of(name))
