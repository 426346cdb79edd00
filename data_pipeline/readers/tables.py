"""CSV and TSV, as programs and spreadsheets write them."""

import contextlib
import csv
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile
from typing import NamedTuple

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin
from data_pipeline.readers.formats import Format
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.rows import (
    HEADER_SEARCH_ROWS,
    Rows,
    find_header,
    first_widest,
    known_columns,
    read_rows,
)
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
from data_pipeline.readers.text import Lines

DELIMITERS = ",;\t|"

_LONGEST_HEADER = 100_000
_RAW_TSV_ADVICE = "If quotes in this file are plain text, add --format=raw_tsv."


class Header(NamedTuple):
    place: int  # Among the first lines.
    delimiter: str
    cells: list[str]


def read_table(
    lines: Lines, origin: Origin, options: ReadOptions, format_: Format
) -> Iterator[Document]:
    """Without --delimiter or a `sep=` line, the delimiter is the one that reveals the header."""
    lines = dropwhile(lambda item: not item[1].strip(), lines)
    top = [item for _, item in zip(range(HEADER_SEARCH_ROWS), lines, strict=False)]
    if not top:
        return
    texts = [line.lstrip("\ufeff") for _, line in top]
    delimiters = ("," if format_ is Format.CSV else "\t") + DELIMITERS
    if options.delimiter:
        delimiters = delimiter_character(options.delimiter)
    elif texts[0].lower().startswith("sep=") and len(texts[0]) > 4:
        delimiters = texts[0][4].strip('" ') + delimiters
    header = locate_header(texts, delimiters, options) or _likeliest_header(texts, delimiters)
    lines = chain(top[header.place :], lines)
    if format_ is Format.RAW_TSV:
        rows = ((number, line.split(header.delimiter) if line else []) for number, line in lines)
        yield from read_rows(_fitting(rows, header, origin.path), origin, options)
    else:
        padded = f"{header.delimiter} " in texts[header.place]
        quoted = _quoted_rows(lines, header, padded, format_, origin.path)
        yield from read_rows(_fitting(quoted, header, origin.path), origin, options)


def delimiter_character(name: str) -> str:
    character = "\t" if name.lower() in ("tab", r"\t") else name
    if len(character) != 1 or character in '"\r\n':
        raise UserError(f"--delimiter={name!r} is not one character, or tab")
    return character


def locate_header(top: Sequence[str], delimiters: str, options: ReadOptions) -> Header | None:
    """The header among a file's first lines. Of delimiters that do equally well, the first wins."""
    parses = {delimiter: leading_rows(top, delimiter) for delimiter in delimiters}
    # Under the wrong delimiter, a line inside a quoted cell would pass for a row.
    starts = sorted(set.intersection(*map(set, parses.values())))
    headers = []
    for delimiter, rows in parses.items():
        if (found := find_header([rows[start] for start in starts], options)) is not None:
            headers.append(Header(starts[found], delimiter, rows[starts[found]]))
    return max(
        headers,
        key=lambda h: (len(h.cells) > 1, -h.place, known_columns(h.cells, options), len(h.cells)),
        default=None,
    )


def leading_rows(top: Sequence[str], delimiter: str) -> dict[int, list[str]]:
    """A lenient parse of a file's first lines: each row, by the index of its first line."""
    reader = csv.reader(
        (line[:_LONGEST_HEADER] + "\n" for line in top), delimiter=delimiter, skipinitialspace=True
    )
    rows: dict[int, list[str]] = {0: []}
    start = 0
    with contextlib.suppress(csv.Error):
        for cells in reader:
            rows[start], start = cells, reader.line_num
    return rows


def _likeliest_header(top: Sequence[str], delimiters: str) -> Header:
    """For the error, which lists its columns."""
    headers = []
    for delimiter in delimiters:
        rows = leading_rows(top, delimiter)
        place = list(rows)[first_widest(list(rows.values()))]
        headers.append(Header(place, delimiter, rows[place]))
    return max(headers, key=lambda h: (len(h.cells) > 1, -h.place, len(h.cells)))


def _fitting(rows: Rows, header: Header, path: str) -> Rows:
    columns = len(header.cells)
    for number, cells in rows:
        if columns == 1 and cells:
            cells = [header.delimiter.join(cells)]  # With one column, writers see no need to quote.
        if "".join(cells[columns:]).strip():
            advice = f" {_RAW_TSV_ADVICE}" if header.delimiter == "\t" else ""
            raise UserError(
                f"{path}:{number}: the row has {len(cells)} fields and the header {columns}. "
                f"Put quotes around a field that holds {header.delimiter!r}.{advice}"
            )
        yield number, cells


def _quoted_rows(lines: Lines, header: Header, padded: bool, format_: Format, path: str) -> Rows:
    """If `padded`, spaces follow delimiters. Much TSV is raw, with quotes as plain text."""
    may_be_raw = header.delimiter == "\t"
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    held: list[str] = []  # The lines of the row in hand.
    first = size = 0

    def feed() -> Iterator[str]:
        nonlocal first, size
        for number, line in lines:
            first, size = first or number, size + len(line) + 1
            if size > MAX_RECORD_BYTES:
                raise too_large(f"{path}:{first}")
            # Files joined with `cat` keep their byte-order marks.
            held.append(line if held else line.removeprefix("\ufeff"))
            yield held[-1] + "\n"

    def is_whole_row(line: str) -> bool:
        return may_be_raw and 0 < line.count("\t") == len(header.cells) - 1

    # Without `strict`, a stray quote would silently swallow the rows after it.
    reader = csv.reader(feed(), delimiter=header.delimiter, strict=True, skipinitialspace=padded)
    while True:
        first = size = 0
        held.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if not may_be_raw or len(held) > 1:
                advice = f" {_RAW_TSV_ADVICE}" if may_be_raw else ""
                raise UserError(
                    f"{path}:{first}: a quoted field is not closed properly.{advice}"
                ) from error
            cells = held[0].split("\t")
        is_short = len(cells) < len(header.cells)
        could_be_rows = is_short or (format_ is Format.TSV and is_whole_row(held[-1]))
        if len(held) == 1 and is_whole_row(held[0]) and is_short:
            cells = held[0].split("\t")
        elif len(held) > 1 and is_whole_row(held[0]) and could_be_rows:
            raise UserError(
                f"{path}:{first}: a cell starts with a quote, and would take in the "
                f"{len(held) - 1} line(s) after it. {_RAW_TSV_ADVICE} If that is one cell, add "
                "--format=csv."
            )
        yield first, cells
