"""JSON Lines: an object a line."""

import json
from collections.abc import Iterator
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin, make_document, match_columns, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.text import Lines

_DECODER = json.JSONDecoder(strict=False)  # Scraped text often holds a raw tab.


def read_json_lines(lines: Lines, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    columns: dict[str, str] = {}
    for number, line in lines:
        line = line.lstrip("\ufeff")  # Files joined with `cat` keep their byte-order marks.
        if not line.strip():
            continue
        location = f"{origin.path}:{number}"
        record = _parse(line, location)
        if not columns:
            columns = require_columns(list(record), options, location)
        # Writers may leave out null keys, so a key seen earlier is null where it is missing.
        columns |= match_columns(record, options)
        yield make_document(record, columns, origin, number)


def _parse(line: str, location: str) -> dict[str, Any]:
    advice = "JSON Lines has one whole object a line."
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{location}: {error.msg} (column {error.colno}). {advice}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{location}: a number is too long or the nesting too deep.") from error
    if not isinstance(record, dict):
        raise UserError(f"{location}: this is not a JSON object. {advice}")
    return record
