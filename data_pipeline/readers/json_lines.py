"""JSON Lines: an object a line. Also any stream of objects, whose keys can differ."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import (
    USUAL_NAMES,
    Columns,
    MissingColumnError,
    Origin,
    fold,
    make_document,
    match_columns,
    require_columns,
)
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.text import Lines

_DECODER = json.JSONDecoder(strict=False)  # Scraped text often holds a raw tab.


def read_json_lines(lines: Lines, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    # Files joined with `cat` keep their byte-order marks.
    filled = ((number, line.lstrip("\ufeff")) for number, line in lines)
    records = ((n, parse_object(line, f"{origin.path}:{n}")) for n, line in filled if line.strip())
    return read_objects(records, origin, options)


def read_objects(
    records: Iterable[tuple[int, dict[str, Any]]], origin: Origin, options: ReadOptions
) -> Iterator[Document]:
    """A role keeps the key that first fills it.

    Writers may leave out null keys. So a key seen earlier is null where it is missing, and only
    the end of the file shows that there is no summary at all.
    """
    first_needs = dataclasses.replace(options, needs=tuple({"article"} & set(options.needs)))
    columns, first_keys, keys = Columns(), None, None
    for number, record in records:
        location = f"{origin.path}:{number}"
        if first_keys is None:
            first_keys = list(record)
            require_columns(first_keys, first_needs, location)
        if record.keys() != keys:
            keys = record.keys()
            columns = _merged(columns, match_columns(record, options), location)
        if columns.summary is None and "summary" in options.needs:
            record = {key: record.get(key) for key in [columns.id or ""]}  # It is of no use.
        yield make_document(record, columns, origin, number)
    if first_keys is not None and columns.summary is None and "summary" in options.needs:
        raise MissingColumnError(origin.path, "summary", "", first_keys)


def parse_object(line: str, location: str) -> dict[str, Any]:
    advice = "JSON Lines has one whole object a line. For other JSON, add --format=json."
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{location}: {error.msg} (column {error.colno}). {advice}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{location}: a number is too long or the nesting too deep.") from error
    if not isinstance(record, dict):
        raise UserError(f"{location}: this is not a JSON object. {advice}")
    return record


def _merged(before: Columns, own: Columns, location: str) -> Columns:
    for role in USUAL_NAMES:
        old, new = getattr(before, role), getattr(own, role)
        if old and new and fold(old) != fold(new):
            raise UserError(
                f"{location}: the {role} is under {new!r} here, but under {old!r} before. "
                f"Choose one with --{role}_column."
            )
    return Columns(*(new or old for new, old in zip(own, before, strict=True)))  # type: ignore[arg-type]
