"""CSV and TSV, as programs and spreadsheets write them."""

import csv
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin, make_document, match_columns, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
from data_pipeline.readers.text import Lines

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 30
_MAX_HEADER_LENGTH = 100_000


def read_table(
    lines: Lines, origin: Origin, options: ReadOptions, usual_delimiter: str
) -> Iterator[Document]:
    """Reads with whichever delimiter reveals the header; on a tie, the usual one."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    top = list(islice(dropwhile(lambda item: not item[1].strip(), lines), _HEADER_SEARCH_LINES))
    if not top:
        return
    delimiters = usual_delimiter + _DELIMITERS
    if top[0][1].lower().startswith("sep=") and len(top[0][1]) > 4:
        delimiters = top[0][1][4].strip('" ') + delimiters
    start, delimiter = _find_header([line for _, line in top], delimiters, options)

    padded = f"{delimiter} " in top[start][1]
    rows = _rows(chain(top[start:], lines), delimiter, padded, origin.path)
    number, header = next(rows)
    columns = require_columns(header, options, f"{origin.path}:{number}")
    for number, cells in rows:
        if len(header) == 1 and cells:
            cells = [delimiter.join(cells)]  # With one column, writers see no need to quote.
        if cells == header or (cells != [""] and not "".join(cells).strip()):
            continue
        if "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{origin.path}:{number}: the row has {len(cells)} fields and the header "
                f"{len(header)}. Put quotes around a field that holds {delimiter!r}."
            )
        yield make_document(dict(zip(header, cells, strict=False)), columns, origin, number)


def is_table_header(line: str, options: ReadOptions) -> bool:
    """Whether a line names the article's column and another, as prose never would."""
    matches = (match_columns(_cells(line, delimiter), options) for delimiter in _DELIMITERS)
    return any("article" in columns and len(columns) > 1 for columns in matches)


def _cells(header: str, delimiter: str) -> list[str]:
    lines = [header[:_MAX_HEADER_LENGTH]]
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _find_header(top: list[str], delimiters: str, options: ReadOptions) -> tuple[int, str]:
    """The index and delimiter of the first line that names the most columns we look for.

    That passes over titles, and is surer than counting delimiters, which prose is full of.
    """

    def merit(candidate: tuple[int, str]) -> tuple[int, bool, int, int]:
        index, delimiter = candidate
        cells = _cells(top[index], delimiter)
        known = len(match_columns(cells, options))
        # A title may itself be a word such as "Articles", but it stands alone.
        is_wide = known > 0 and sum(map(bool, cells)) > 1
        return known, is_wide, -index, len(cells)

    return max(((i, d) for i in range(len(top)) for d in delimiters), key=merit)


def _rows(lines: Lines, delimiter: str, padded: bool, path: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line. If `padded`, spaces follow delimiters."""
    first = last = size = 0
    line = ""

    def feed() -> Iterator[str]:
        nonlocal first, last, size, line
        for last, line in lines:
            first, size = first or last, size + len(line) + 1
            if size > MAX_RECORD_BYTES:
                raise too_large(f"{path}:{first}")
            yield line + "\n"

    # Without `strict`, a stray quote would silently swallow the rows after it.
    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=padded)
    while True:
        first = size = 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if delimiter != "\t" or first != last:
                raise UserError(
                    f"{path}:{first}: a quoted field is not closed properly."
                ) from error
            cells = line.split("\t")  # Much TSV is never quoted, and a text may open with a quote.
        yield first, cells
