"""The format of text whose name does not settle it: `.txt`, other suffixes and standard input.

Only what prose never holds counts as another format. Text that could be either is refused.
"""

import re
import statistics
from collections.abc import Sequence
from itertools import chain

from data_pipeline.errors import UserError
from data_pipeline.readers.formats import DataFile, Format, format_of
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.rows import HEADER_SEARCH_ROWS, is_like_a_name, known_columns
from data_pipeline.readers.splits import split_named_by
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
from data_pipeline.readers.tables import (
    DELIMITERS,
    delimiter_character,
    leading_rows,
    locate_header,
)
from data_pipeline.readers.text import Pieces
from data_pipeline.readers.tokenized import LEAFNATS_SEPARATOR
from data_pipeline.readers.twins import target_beside

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("|$)|\s*\[\s*$')
_PROSE_SUFFIXES = (".md", ".markdown", ".rst", ".html", ".htm", ".tex", ".eml")
_WORDS_IN_AN_ARTICLE = 250  # Paragraphs are seldom this long, and articles seldom shorter.


def recognize(
    pieces: Pieces, file: DataFile, location: str, options: ReadOptions
) -> tuple[Format, Pieces]:
    """The format, and all the pieces again. JSON shows at once, so a pipe of it is not held up."""
    held: list[str] = []
    top: list[str] = []  # From the first line that is not blank.
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if top or piece.strip():
            top.append(piece.rstrip("\r\n"))
        elif size > MAX_RECORD_BYTES:
            raise too_large(f"{location}:{len(held)}")
        if len(top) == 1 and _JSON_START.match(piece):
            return Format.JSON, chain(held, pieces)
        if len(top) == HEADER_SEARCH_ROWS or size > MAX_RECORD_BYTES:
            break
    return _format(top, file, location, options), chain(held, pieces)


def _format(top: Sequence[str], file: DataFile, location: str, options: ReadOptions) -> Format:
    if not top:
        return Format.LINES if options.is_for_scoring and file.is_alone else Format.TEXT
    if LEAFNATS_SEPARATOR in top[0]:
        return Format.LEAFNATS
    if options.delimiter:
        return Format.TSV if delimiter_character(options.delimiter) == "\t" else Format.CSV
    header = locate_header(top, "\t" + DELIMITERS, options)
    if header and len(header.cells) > 1:
        is_sure = known_columns(header.cells, options) > 1
        is_tight = f"{header.delimiter} " not in top[header.place]
        is_even = _is_even(top[header.place :], header.delimiter)
        if header.place == 0 and (is_sure or (is_tight and is_even)):
            return Format.TSV
        if is_even and (is_tight or header.place == 0):
            raise _ambiguous(location, "a table", "csv")
    if header and header.place == 0 and (options.article_column or options.summary_column):
        return Format.TSV
    if any(_is_table(top, delimiter) for delimiter in DELIMITERS):
        raise _ambiguous(location, "a table", "csv", "lines" if options.is_for_scoring else "text")
    if options.is_for_scoring:
        return Format.LINES if file.is_alone else Format.TEXT
    if _is_line_file(top, file):
        raise _ambiguous(location, "an article a line", "lines")
    return Format.TEXT


def _is_even(top: Sequence[str], delimiter: str) -> bool:
    """Whether there are two rows or more, all of one width over 1."""
    rows = [cells for cells in leading_rows(top, delimiter).values() if cells]
    if len(top) >= HEADER_SEARCH_ROWS - 1 or top[-1].count('"') % 2:
        rows = rows[: max(2, len(rows) - 1)]  # The last may be cut off.
    return len(rows) > 1 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows)


def _is_table(top: Sequence[str], delimiter: str) -> bool:
    """Prose has a space after a comma, and a tab only before a paragraph or after its number."""
    first = leading_rows(top, delimiter)[0]
    if delimiter == "\t":
        is_unlike_prose = all(len(cell.split()) > 2 for cell in first) or (
            all(map(is_like_a_name, first[1:])) and (not first[0] or is_like_a_name(first[0]))
        )
    else:
        names = first[1:] if first[:1] == [""] else first  # pandas leaves its index unnamed.
        is_unlike_prose = f"{delimiter} " not in top[0] and all(map(is_like_a_name, names))
    return _is_even(top, delimiter) and is_unlike_prose and any(row[:1] != "\t" for row in top)


def _is_line_file(top: Sequence[str], file: DataFile) -> bool:
    lines = "\n".join(top).rstrip().split("\n")
    if len(lines) < 2 or not all(map(str.strip, lines)):
        return False
    if statistics.median(len(line.split()) for line in lines) >= _WORDS_IN_AN_ARTICLE:
        return True
    if file.path is None or file.path.suffix.lower() in _PROSE_SUFFIXES:
        return False
    is_named_for_split = format_of(file.name) is None and split_named_by(file.path.name)
    return bool(is_named_for_split or target_beside(file.path))


def _ambiguous(location: str, other: str, format_: str, plain: str = "text") -> UserError:
    return UserError(
        f"{location} could be {other}, or plain text. Add --format={format_} or --format={plain}."
    )
