"""Named fields to Documents, for JSON, tables and TensorFlow Datasets alike."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, NamedTuple

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.cells import as_text, scalar_text, without_sentence_marks
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large

# Where several are present, the first wins.
USUAL_NAMES = {
    "article": ("article", "text", "document", "articles", "body", "content"),
    "summary": ("summary", "highlights", "abstract", "summaries"),
    "id": ("id",),
}
_EQUALS = {"body", "content"}  # In Reddit's dumps, one of these ends in the summary.
_NAMES_SHOWN = 30


class MissingColumnError(UserError):
    def __init__(self, location: str, role: str, wanted: str, names: Iterable[str]) -> None:
        found = ", ".join(repr(name[:40]) for name in list(names)[:_NAMES_SHOWN]) or "none"
        super().__init__(
            f"{location}: no column {repr(wanted) if wanted else f'for the {role}'} "
            f"(found {found}). Name one with --{role}_column."
        )


@dataclass(frozen=True, slots=True)
class Origin:
    """Where records come from.

    Attributes:
        path: For messages.
        name: For ids, so it does not change when the data is moved.
    """

    path: str
    name: str


class Columns(NamedTuple):
    """The name of the column that plays each role. The last two are only for scoring."""

    article: str | None = None
    summary: str | None = None
    id: str | None = None
    tokens: str | None = None
    other_summaries: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self[:-1], *self.other_summaries))))


def fold(name: str) -> str:
    return name.strip().casefold()


def distinct(header: Iterable[str]) -> list[str]:
    """Names a repeated column as pandas does: `summary`, `summary.1`."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def match_columns(names: Iterable[str], options: ReadOptions) -> Columns:
    """As many of the roles as these names can fill."""
    names = list(names)
    folded = {fold(name): name for name in reversed(names)}

    def find(name: str) -> str | None:
        return name if name in names else folded.get(fold(name))

    chosen = {role: [name] for role, name in options.likely_columns if find(name)}
    chosen |= _named_by_user(folded, options)
    taken = {fold(name) for wanted in chosen.values() for name in wanted}

    def first(role: str) -> str | None:
        usual = [name for name in USUAL_NAMES[role] if name not in taken]
        return next(filter(None, map(find, chosen[role][:1] if role in chosen else usual)), None)

    summary = first("summary")
    if not options.is_for_scoring:
        return Columns(first("article"), summary, first("id"))
    listed = map(find, chosen.get("summary", [])[1:])
    repeated = takewhile(bool, (find(f"{summary}.{number}") for number in count(1)))
    others = tuple(filter(None, (*listed, *repeated)))
    return Columns(None, summary, first("id"), find("tokens"), others)


def require_columns(header: Sequence[str], options: ReadOptions, location: str) -> Columns:
    """Like `match_columns`, but what is needed or was named must be there, and in one place."""
    names = distinct(header)
    columns, folded = match_columns(names, options), set(map(fold, names))
    named = _named_by_user(folded, options)
    for role, wanted in named.items():
        if missing := [name for name in wanted if fold(name) not in folded]:
            raise MissingColumnError(location, role, missing[0], header)
    for role in options.needs:
        if getattr(columns, role) is None:
            raise MissingColumnError(location, role, "", header)
    if len(named.get("summary", ())) > 1 and not options.is_for_scoring:
        raise UserError("Only --mode=score takes several summary columns. Name one.")
    for name in columns.names:
        if header.count(name) > 1 and not (options.is_for_scoring and name == columns.summary):
            raise UserError(f"{location}: two columns are named {name!r}. Rename one.")
    was_chosen = "article" in named.keys() | dict(options.likely_columns)
    rivals = _EQUALS & folded - {fold(columns.summary or "")}
    if not was_chosen and fold(columns.article or "") in _EQUALS and len(rivals) > 1:
        raise UserError(
            f"{location}: the article could be 'body' or 'content'. Choose with --article_column."
        )
    return columns


def make_document(
    record: Mapping[str, Any], columns: Columns, origin: Origin, number: int
) -> Document:
    location = f"{origin.path}:{number}"

    def text(column: str) -> str:
        if (found := as_text(record.get(column))) is None:
            raise UserError(f"{location}: {column!r} must be text, a list of sentences, or null.")
        return found

    article = text(columns.article) if columns.article else ""
    summary = without_sentence_marks(text(columns.summary)) if columns.summary else None
    if len(article.encode()) + len((summary or "").encode()) > MAX_RECORD_BYTES:
        raise too_large(location)
    tokens = record.get(columns.tokens) if columns.tokens else None
    return Document(
        (columns.id and scalar_text(record.get(columns.id))) or f"{origin.name}:{number}",
        article,
        summary,
        location,
        other_summaries=tuple(without_sentence_marks(text(c)) for c in columns.other_summaries),
        summary_tokens=without_sentence_marks(tokens) if isinstance(tokens, str) else None,
    )


def _named_by_user(folded: Iterable[str], options: ReadOptions) -> dict[str, list[str]]:
    """Commas part the summary columns, unless one column has that whole name."""
    summary = options.summary_column
    named = {
        "article": [options.article_column],
        "summary": [summary] if fold(summary) in folded else summary.split(","),
        "id": [options.id_column],
    }
    return {role: names for role, names in named.items() if names[0]}
