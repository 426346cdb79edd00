"""Hands a file to the reader of its format."""

import io
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.aligned import read_aligned, read_line_file
from data_pipeline.readers.archives import read_archive
from data_pipeline.readers.cells import without_sentence_marks
from data_pipeline.readers.columnar import read_arrow, read_parquet
from data_pipeline.readers.columns import Origin
from data_pipeline.readers.contents import recognize
from data_pipeline.readers.formats import DataFile, Format, uncompressed
from data_pipeline.readers.json_files import read_json
from data_pipeline.readers.json_lines import read_json_lines
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.stories import read_article
from data_pipeline.readers.streams import one_line, open_bytes
from data_pipeline.readers.tables import read_table
from data_pipeline.readers.text import ASCII_WHITESPACE, Lines, Pieces, decode, numbered
from data_pipeline.readers.tokenized import read_bin, read_leafnats
from data_pipeline.readers.workbooks import read_workbook

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_HOME_OF_STORIES = "https://cs.nyu.edu/~kcho/DMQA/"
_BINARY_TABLES = {
    Format.XLSX: read_workbook,
    Format.PARQUET: read_parquet,
    Format.ARROW: read_arrow,
}


def read_file(
    file: DataFile, options: ReadOptions, stories: Container[str] | None = None
) -> Iterator[Document]:
    """`stories` names those to take from an archive (None: all)."""
    origin = Origin(one_line(file.path or "stdin"), one_line(file.name))
    with open_bytes(file.path) as stream:
        if file.path and file.format not in (None, Format.TEXT, Format.LINES):
            _refuse_web_page(stream, file.path)
        if file.format is Format.BIN:
            yield from read_bin(stream, origin)
        elif file.format is Format.TAR:
            yield from read_archive(stream, origin.path, stories, options.encoding)
        elif file.format in _BINARY_TABLES:
            yield from _BINARY_TABLES[file.format](stream, origin, options)
        else:
            by_line = file.format is Format.LINES or (not file.format and options.is_for_scoring)
            pieces = decode(stream, origin.path, options.encoding, "\n" if by_line else None)
            yield from _read_text(pieces, file, origin, options)


def holds_records(file: DataFile, options: ReadOptions) -> bool:
    """Whether a file whose format is not settled is anything but one article."""
    name = one_line(file.path)
    with open_bytes(file.path) as stream:
        pieces = decode(stream, name, options.encoding)
        return recognize(pieces, file, name, options)[0] is not Format.TEXT


def _read_text(
    pieces: Pieces, file: DataFile, origin: Origin, options: ReadOptions
) -> Iterator[Document]:
    format_ = file.format
    if format_ is None:
        format_, pieces = recognize(pieces, file, origin.path, options)
    lines = numbered(pieces, origin.path)
    match format_:
        case Format.JSON:
            yield from read_json(pieces, origin, options)
        case Format.JSONL:
            yield from read_json_lines(lines, origin, options)
        case Format.CSV | Format.TSV | Format.RAW_TSV:
            yield from read_table(lines, origin, options, format_)
        case Format.LEAFNATS:
            yield from read_leafnats(lines, origin)
        case Format.STORY:
            yield read_article(lines, uncompressed(origin.name).stem, origin.path, True)
        case Format.LINES if file.twin:
            summaries = _twin_lines(file.twin, options, "\n")
            yield from read_aligned(lines, summaries, origin, one_line(file.twin))
        case Format.LINES:
            yield from read_line_file(lines, origin, options.needs[0])
        case _:
            yield _whole_text(lines, file, origin, options)


def _whole_text(lines: Lines, file: DataFile, origin: Origin, options: ReadOptions) -> Document:
    document = read_article(lines, origin.name, origin.path, False)
    if file.twin:
        twin = _twin_lines(file.twin, options, None)
        text = read_article(twin, "", one_line(file.twin), False).article
    elif options.is_for_scoring and document.summary is None:
        text = document.article
    else:
        return document
    sentences = filter(None, (line.strip(ASCII_WHITESPACE) for line in text.split("\n")))
    return replace(document, summary=without_sentence_marks("\n".join(sentences)))


def _twin_lines(twin: Path, options: ReadOptions, newline: str | None) -> Lines:
    with open_bytes(twin) as stream:
        yield from numbered(
            decode(stream, one_line(twin), options.encoding, newline), one_line(twin)
        )


def _refuse_web_page(stream: io.BufferedReader, path: Path) -> None:
    """A failed download often leaves the server's error page under the expected name."""
    if _WEB_PAGE.match(stream.peek()):
        source = _HOME_OF_STORIES if path.name.endswith("_stories.tgz") else "its source"
        raise UserError(
            f"{one_line(path)} is a web page, so its download failed. Fetch {one_line(path.name)} "
            f"by hand from {source} and put it in {one_line(path.absolute().parent)}."
        )
