"""Rows of cells to Documents, for delimited text and workbooks alike."""

from collections.abc import Iterator, Sequence

from data_pipeline.documents import Document
from data_pipeline.readers.cells import restore_list
from data_pipeline.readers.columns import (
    Origin,
    distinct,
    make_document,
    match_columns,
    require_columns,
)
from data_pipeline.readers.options import ReadOptions

Rows = Iterator[tuple[int, list[str]]]  # Each with the number of its first line.

HEADER_SEARCH_ROWS = 30


def known_columns(cells: Sequence[str], options: ReadOptions) -> int:
    """How many columns a row names that we look for. 0 if the main one is not among them."""
    columns = match_columns(cells, options)
    return len(columns.names) if getattr(columns, options.needs[0]) else 0


def width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(top: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The index of the row that names the columns. Titles may stand above it, but no data."""
    filled = [(index, cells) for index, cells in enumerate(top) if width(cells)]
    lone = None
    for place, (index, cells) in enumerate(filled):
        known = known_columns(cells, options)
        if known > 1:
            return index
        # One name is weak evidence: a title, or a cell of data, can be the word "Text".
        is_below_data = sum(width(above) >= max(width(cells), 2) for _, above in filled[:place]) > 0
        is_title = any(known_columns(next_, options) > 1 for _, next_ in filled[place + 1 :][:1])
        if known and not is_below_data and not is_title:
            if width(cells) > 1:
                return index
            lone = index if lone is None else lone
        elif known and width(cells) > 1 and _names_only(cells) and not is_title:
            return index
    return lone


def first_widest(top: Sequence[Sequence[str]]) -> int:
    """The row to list in an error, where none names a column that we know."""
    return next((index for index, cells in enumerate(top) if width(cells) > 1), 0)


def read_rows(rows: Rows, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    """The first row is the header."""
    number, header = next(rows)
    columns = require_columns(header, options, f"{origin.path}:{number}")
    names, texts = distinct(header), set(columns.names) - {columns.id}
    for number, cells in rows:
        # In a table of one column, `""` is how a writer tells an empty text from a blank line.
        if cells != header and (width(cells) or cells == [""]):
            record = {
                name: restore_list(cell) if name in texts else cell
                for name, cell in zip(names, cells, strict=False)
            }
            yield make_document(record, columns, origin, number)


def _names_only(cells: Sequence[str]) -> bool:
    return all(map(is_like_a_name, filter(None, map(str.strip, cells))))


def is_like_a_name(cell: str) -> bool:
    return 0 < len(cell) <= 40 and len(cell.split()) <= 3 and cell[-1] not in ".!?:" + '"”'
