"""Named fields to Documents, for JSON Lines, tables and TensorFlow Datasets alike."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
from data_pipeline.readers.text import ASCII_WHITESPACE

# Where several are present, the first wins.
USUAL_NAMES = {
    "article": ("article", "text", "document", "articles", "body", "content"),
    "summary": ("summary", "highlights", "abstract", "summaries"),
    "id": ("id",),
}

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Origin:
    """Where records come from.

    Attributes:
        path: For messages.
        name: For ids, so it does not change when the data is moved.
    """

    path: str
    name: str


def match_columns(names: Iterable[str], options: ReadOptions) -> dict[str, str]:
    """Maps those of `article`, `summary` and `id` that are present to their column's name."""
    names, chosen = list(names), _chosen(options)
    folded = {_fold(name): name for name in reversed(names)}
    taken = {_fold(name) for name in chosen.values()}
    columns = {}
    for role, usual in USUAL_NAMES.items():
        wanted = [_fold(chosen[role])] if role in chosen else [n for n in usual if n not in taken]
        if found := [folded[name] for name in wanted if name in folded]:
            columns[role] = chosen[role] if role in chosen and chosen[role] in names else found[0]
    return columns


def require_columns(names: Sequence[str], options: ReadOptions, location: str) -> dict[str, str]:
    """Like `match_columns`, but the article and every column that the user named must be there."""
    columns, chosen = match_columns(names, options), _chosen(options)
    for role in ("article", *chosen):
        if role not in columns:
            wanted = repr(chosen[role]) if role in chosen else f"for the {role}"
            found = ", ".join(repr(name[:30]) for name in names[:15]) or "none"
            raise UserError(
                f"{location}: no column {wanted} (found {found}). Name one with --{role}_column."
            )
    for name in columns.values():
        if names.count(name) > 1:
            raise UserError(f"{location}: two columns are named {name!r}. Rename one.")
    return columns


def make_document(
    record: Mapping[str, Any], columns: Mapping[str, str], origin: Origin, number: int
) -> Document:
    location = f"{origin.path}:{number}"
    article = _text(record, columns["article"], location)
    summary = _text(record, columns["summary"], location) if "summary" in columns else None
    if len(article.encode()) + len((summary or "").encode()) > MAX_RECORD_BYTES:
        raise too_large(location)
    identifier = _scalar(record.get(columns["id"])) if "id" in columns else ""
    return Document(identifier or f"{origin.name}:{number}", article, summary, location)


def _chosen(options: ReadOptions) -> dict[str, str]:
    names = (options.article_column, options.summary_column, options.id_column)
    return {role: name for role, name in zip(USUAL_NAMES, names, strict=True) if name}


def _fold(name: str) -> str:
    return name.strip().casefold()


def _text(record: Mapping[str, Any], column: str, location: str) -> str:
    value = record.get(column)
    sentences = value if isinstance(value, list) else [value]
    if any(isinstance(sentence, list | dict | tuple | bool) for sentence in sentences):
        raise UserError(f"{location}: {column!r} must be text, a list of sentences, or null.")
    return "\n".join(filter(None, map(_scalar, sentences)))


def _scalar(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # NaN is pandas' null.
        return ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # JSON can spell half of an emoji, which no encoder would accept later.
    return _LONE_SURROGATE.sub("\ufffd", text).strip(ASCII_WHITESPACE)
