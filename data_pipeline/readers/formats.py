"""Which format a file is in, and which reader takes it."""

import io
import re
from collections.abc import Container, Iterator
from enum import Enum
from itertools import chain
from pathlib import Path, PurePath

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.archives import read_archive
from data_pipeline.readers.columns import Origin
from data_pipeline.readers.json_lines import read_json_lines
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.parquet import read_parquet
from data_pipeline.readers.stories import read_article
from data_pipeline.readers.streams import (
    COMPRESSION_SUFFIXES,
    MAX_RECORD_BYTES,
    one_line,
    open_bytes,
    refuse_web_page,
    too_large,
)
from data_pipeline.readers.tables import is_table_header, read_table
from data_pipeline.readers.text import Lines, split_lines
from data_pipeline.readers.tokenized import LEAFNATS_SEPARATOR, read_bin, read_leafnats


class Format(Enum):
    """Each with its file name suffixes."""

    BIN = (".bin",)
    STORY = (".story",)
    ARCHIVE = (".tar", ".tgz", ".tbz2", ".txz")
    JSON_LINES = (".jsonl", ".ndjson", ".jsonlines")
    JSON = (".json",)
    CSV = (".csv",)
    TSV = (".tsv", ".tab")
    PARQUET = (".parquet", ".pq")
    TEXT = (".txt", ".text")
    FOREIGN = (".zip", ".7z", ".zst", ".xls", ".xlsx", ".ods", ".doc", ".docx", ".rtf", ".pdf")
    UNKNOWN = ()


_FORMATS = {suffix: format_ for format_ in Format for suffix in format_.value}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("|$)')


def uncompressed(name: str) -> PurePath:
    """`a/b.csv.gz` -> `a/b.csv`."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def format_of(name: str) -> Format:
    return _FORMATS.get(uncompressed(name).suffix.lower(), Format.UNKNOWN)


def holds_records(path: Path, options: ReadOptions) -> bool:
    """Whether a text file has a record a line, rather than being one article."""
    with open_bytes(path) as stream:
        first = next((line for _, line in split_lines(stream, one_line(path)) if line.strip()), "")
    is_json = bool(_JSON_START.match(first))
    return is_json or LEAFNATS_SEPARATOR in first or is_table_header(first, options)


def read_file(
    path: Path, name: str, options: ReadOptions, stories: Container[str] | None
) -> Iterator[Document]:
    """`name` goes into ids. `stories` names those to take from an archive (None: all)."""
    origin, format_ = Origin(one_line(path), one_line(name)), format_of(name)
    if format_ is Format.PARQUET:
        yield from read_parquet(path, origin, options)
        return
    with open_bytes(path) as stream:
        if format_ is not Format.TEXT or path.suffix.lower() in COMPRESSION_SUFFIXES:
            refuse_web_page(stream, path)
        lines = split_lines(stream, origin.path)
        match format_:
            case Format.BIN:
                yield from read_bin(stream, origin)
            case Format.ARCHIVE:
                yield from read_archive(stream, origin.path, stories)
            case Format.STORY:
                yield read_article(lines, uncompressed(origin.name).stem, origin.path, True)
            case Format.JSON_LINES | Format.JSON:
                yield from read_json_lines(lines, origin, options)
            case Format.CSV:
                yield from read_table(lines, origin, options, ",")
            case Format.TSV:
                yield from read_table(lines, origin, options, "\t")
            case Format.FOREIGN:
                raise UserError(f"Cannot read {origin.path}. Unpack it, or save it as CSV or text.")
            case _:
                yield from read_text(lines, origin, options)


def read_text(lines: Lines, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    """Text whose name does not tell its format. The first line does."""
    blank = io.StringIO()
    for number, first in lines:
        if first.strip():
            break
        blank.write(f"{first}\n")
        if blank.tell() > MAX_RECORD_BYTES:
            raise too_large(f"{origin.path}:{number}")
    else:
        number, first = 1, ""
    lines = chain([(number, first)], lines)
    if _JSON_START.match(first):
        yield from read_json_lines(lines, origin, options)
    elif LEAFNATS_SEPARATOR in first:
        yield from read_leafnats(lines, origin)
    elif is_table_header(first, options):
        yield from read_table(lines, origin, options, "\t")
    else:
        leading = enumerate(blank.getvalue().split("\n")[:-1], 1)
        yield read_article(chain(leading, lines), origin.name, origin.path, False)
