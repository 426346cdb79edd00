"""A JSON document: an array of objects, one under a key, or a table as pandas writes it."""

import contextlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import ijson

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.cells import as_text
from data_pipeline.readers.columns import Origin, match_columns
from data_pipeline.readers.json_lines import parse_object, read_json_lines, read_objects
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.splits import choose_part, split_named_by
from data_pipeline.readers.streams import MAX_RECORD_BYTES, one_line, too_large
from data_pipeline.readers.text import Pieces, numbered

Events = Iterator[tuple[str, Any]]
Record = dict[str, Any]

_CHUNK = 1 << 16
_ADVICE = 'Save an array of objects, as pandas does with to_json(orient="records").'


def read_json(pieces: Pieces, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    """Arrays are streamed. A table whose rows are spread over its columns is loaded whole."""
    blank = []
    for first in pieces:
        if first.strip():
            break
        blank.append("\n")
    else:
        return
    pieces = chain(blank, [first], pieces)
    if _is_json_lines(first, options):  # Hugging Face and Spark give that the suffix `.json`.
        yield from read_json_lines(numbered(pieces, origin.path), origin, options)
        return
    try:
        records = _records(_events(pieces, origin.path), origin.path, options)
        yield from read_objects(enumerate(records, 1), origin, options)
    except ijson.JSONError as error:
        cause, _, context = str(error).partition("\n")  # Then the text around it, and an arrow.
        near = one_line(context.rpartition("(right here)")[0]).strip()
        raise UserError(
            f"{origin.path} is not one whole JSON document ({one_line(cause)[:100]} Near: {near!r})"
            ". JSON has no NaN or comments. For an object a line, add --format=jsonl."
        ) from error


def _is_json_lines(first: str, options: ReadOptions) -> bool:
    with contextlib.suppress(UserError):
        record = parse_object(first, "")
        is_flat = all(as_text(value) is not None for value in record.values())
        return (is_flat or _has_text(record, options)) and not _is_columns(record)
    return False


def _has_text(record: Record, options: ReadOptions) -> bool:
    main = getattr(match_columns(record, options), options.needs[0])
    return main is not None and as_text(record[main]) is not None


def _is_columns(record: Record) -> bool:
    """Lists of one length could be columns, or the sentences of one record's texts."""
    lengths = {len(value) if isinstance(value, list) else 0 for value in record.values()}
    return len(lengths) == 1 and min(lengths) > 1


def _events(pieces: Pieces, path: str) -> Events:
    unparsed = 0

    def chunks() -> Iterator[bytes]:
        nonlocal unparsed
        for piece in pieces:
            for start in range(0, len(piece), _CHUNK):
                chunk = piece[start : start + _CHUNK]
                unparsed += len(chunk)
                if unparsed > MAX_RECORD_BYTES + _CHUNK:
                    raise too_large(path)
                yield chunk.encode()

    for event in ijson.basic_parse(ijson.from_iter(chunks())):
        unparsed = 0
        yield event


def _records(events: Events, path: str, options: ReadOptions) -> Iterator[Record]:
    kind, _ = next(events)
    if kind not in ("start_array", "start_map"):
        raise UserError(f"{path} holds no JSON objects. {_ADVICE}")
    items = _items(events) if kind == "start_array" else _object_records(events, path, options)
    for number, record in enumerate(items, 1):
        if not isinstance(record, dict):
            raise UserError(f"{path}:{number}: this item is not a JSON object. {_ADVICE}")
        yield record
    next(events, None)  # The parser refuses whatever follows.


def _object_records(events: Events, path: str, options: ReadOptions) -> Iterator[Record]:
    """An array of records under one key is streamed. All other values are kept to the end."""
    kept: Record = {}
    arrays: dict[str, bool] = {}  # Those of records, and whether each was read.
    strangers: list[Record] = []  # The first items of arrays whose objects lack our columns.
    for kind, key in events:
        if kind == "end_map":
            break
        start = next(events)
        if start[0] != "start_array":
            kept[key] = _value(start, events)
            continue
        items = _items(events)
        head = list(islice(items, 1))
        if not head or not isinstance(head[0], dict):
            kept[key] = [*head, *items]
            continue
        if not _has_text(head[0], options) or _has_text(kept, options):
            strangers += head
        else:
            is_ours = split_named_by(key) in (None, options.split) or not options.split
            arrays[key] = is_ours and not any(arrays.values())
            if arrays[key]:
                yield from chain(head, items)
            elif not is_ours:
                kept[key] = [*head, *items] if len(arrays) == 1 else []
        for _ in items:
            pass
    if arrays:
        chosen = choose_part(list(arrays), options, path, "arrays")
        if _has_text({key: kept[key] for key in kept.keys() - arrays.keys()}, options):
            raise UserError(f"{path} has text both in {chosen!r} and beside it. {_ADVICE}")
        if not arrays[chosen]:
            yield from kept[chosen]
    elif strangers and not _has_text(kept, options):
        yield max(strangers, key=len)  # It is refused with its keys listed.
    else:
        yield from _table(kept, path, options)


def _table(whole: Record, path: str, options: ReadOptions) -> Iterator[Record]:
    """pandas's orients `split`, `columns` and `index`, or else one record."""
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        names = list(map(str, whole["columns"]))
        yield from (dict(zip(names, row, strict=True)) for row in whole["data"])
    elif any(values) and all(isinstance(value, dict) for value in values):
        if _has_text(values[0], options):
            for key, record in whole.items():
                has_id = key.isdecimal() or match_columns(record, options).id
                yield record if has_id else record | {"id": key}
        else:
            rows = dict.fromkeys(row for column in values for row in column)
            yield from ({name: whole[name].get(row) for name in whole} for row in rows)
    elif _is_columns(whole):
        raise UserError(
            f"{path} could hold columns, or one record with lists of sentences. {_ADVICE} "
            "For one record on one line, add --format=jsonl."
        )
    else:
        yield whole


def _items(events: Events) -> Iterator[Any]:
    """The values up to the end of the array that has just begun."""
    while (start := next(events))[0] != "end_array":
        yield _value(start, events)


def _value(start: tuple[str, Any], events: Events) -> Any:
    builder, depth = ijson.ObjectBuilder(), 0
    for kind, value in chain([start], events):
        builder.event(kind, value)
        depth += kind.startswith("start") - kind.startswith("end")
        if not depth:
            break
    return builder.value
