"""Excel workbooks, a row at a time."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin, match_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.rows import (
    HEADER_SEARCH_ROWS,
    Rows,
    find_header,
    first_widest,
    read_rows,
    width,
)
from data_pipeline.readers.splits import choose_part
from data_pipeline.readers.streams import seekable


def read_workbook(
    stream: io.BufferedReader, origin: Origin, options: ReadOptions
) -> Iterator[Document]:
    """Reads the sheet that has the columns. Of several, it is the one named for the split."""
    import openpyxl  # Slow to import, and most runs never need it.

    file = seekable(stream)
    with warnings.catch_warnings(action="ignore"):  # They are about styles.
        # One view holds the formulas, and the other what Excel last computed from them.
        formulas, values = (
            openpyxl.load_workbook(file, read_only=True, data_only=computed)
            for computed in (False, True)
        )
    tops = {
        sheet.title: [_texts(row) for row in islice(_cells(sheet), HEADER_SEARCH_ROWS)]
        for sheet in values.worksheets
    }
    headers = {title: find_header(top, options) for title, top in tops.items()}
    tables = [title for title, place in headers.items() if place is not None]
    tables = tables or [title for title, top in tops.items() if any(map(width, top))][:1]
    if not tables:
        return
    title = choose_part(tables, options, origin.path, "sheets")
    place = first_widest(tops[title]) if headers[title] is None else headers[title] or 0
    header = tops[title][place]
    used = [header.index(name) for name in match_columns(header, options).names]

    def rows() -> Rows:
        both = zip(_cells(formulas[title]), _cells(values[title]), strict=True)
        for number, (written, computed) in islice(enumerate(both, 1), place, None):
            for index in used:
                is_formula = index < len(written) and written[index].data_type == "f"
                if is_formula and computed[index].value in (None, 0):
                    raise UserError(
                        f"{origin.path}:{number}: {header[index]!r} is a formula with no result. "
                        "If it is text that starts with =, save the table as CSV."
                    )
            yield number, _texts(computed) if any(c.value is not None for c in computed) else []

    yield from read_rows(rows(), origin, options)


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some writers state a size that leaves rows out.
    return iter(sheet.iter_rows())


def _texts(row: tuple[Any, ...]) -> list[str]:
    from openpyxl.utils.escape import unescape

    # openpyxl leaves a carriage return as `_x000D_`.
    return ["" if cell.value is None else unescape(str(cell.value)) for cell in row]
