"""Reads what --mode=score compares: the original's folders, and any corpus of summaries."""

import dataclasses
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, read_documents
from data_pipeline.readers.columns import MissingColumnError
from data_pipeline.readers.formats import Format, format_of, suffix_of
from data_pipeline.writers import from_inert_cell
from pgn_keras.evaluation.rouge import check_length

_log = logging.getLogger(__name__)

_NUMBERED_FILE = re.compile(r"(\d+)_(reference|decoded)\.txt")


@dataclass(frozen=True)
class Summaries:
    """The references, or one system's output.

    Attributes:
        path: As the user gave it.
        texts: By position in the corpus, from 0. Records without a reference may be absent.
        count: The corpus's records. For a folder, one more than its highest number.
        ids: One per record, where the input has its own.
        tokens: The same summaries as the model's tokens, where the input has both forms.
        is_folder: The input is in the original's layout.
        has_sentence_marks: A text of one line is known to be one sentence.
        other_texts: Like `texts`: each record's second reference, its third, and so on.
    """

    path: str
    texts: dict[int, str]
    count: int
    ids: list[str] | None = None
    tokens: dict[int, str] | None = None
    is_folder: bool = False
    has_sentence_marks: bool = False
    other_texts: list[dict[int, str]] = dataclasses.field(default_factory=list)


def read_references(path: str, options: ReadOptions) -> Summaries:
    if files := _numbered_files(Path(path), "reference"):
        return _read_folder(path, files, options)
    documents = _read(path, options)
    layers = by_rank((d.summary, *d.other_summaries) for d in documents)
    if not layers:
        raise UserError(f"{path} has no references.")
    if missing := len(documents) - len(layers[0]):
        _log.warning("Records without a reference are left out: %d.", missing)
    return replace(_summaries(path, documents), texts=layers[0], other_texts=layers[1:])


def by_rank(records: Iterable[Iterable[str | None]]) -> list[dict[int, str]]:
    """Each record's first reference by its position, then each one's second, and so on."""
    layers: list[dict[int, str]] = []
    for position, texts in enumerate(records):
        for rank, text in enumerate(filter(None, texts)):
            layers += [{}] * (rank == len(layers))
            layers[rank][position] = text
    return layers


def read_system(path: str, reference_path: str, options: ReadOptions) -> Summaries:
    """`options` describe the references. They hold here only where this file is no clearer."""
    if suffix_of(path) != suffix_of(reference_path) and format_of(path) not in (None, Format.TEXT):
        options = replace(options, format="", encoding="", delimiter="")
    if files := _numbered_files(Path(path), "decoded"):
        return _read_folder(path, files, options)
    own = replace(options, summary_column="", id_column="", summary_path="", url_lists="")
    own = replace(own, likely_columns=(("id", options.id_column),) if options.id_column else ())
    try:
        documents = _read(path, own)
    except MissingColumnError:
        if not options.summary_column:
            raise
        documents = _read(path, replace(own, summary_column=options.summary_column))
    if not documents:
        raise UserError(f"{path} has no summaries.")
    if any(document.other_summaries for document in documents):
        raise UserError(f"{path} has several summary columns, but a system has one.")
    if empty := sum(not document.summary for document in documents):
        _log.warning("Summaries in %s that are empty: %d.", path, empty)
    system = _summaries(path, documents)
    if any(document.summary_tokens is None for document in documents):
        return system
    return replace(system, tokens={n: d.summary_tokens or "" for n, d in enumerate(documents)})


def _read(path: str, options: ReadOptions) -> list[Document]:
    documents = []
    for document in read_documents(path, options):
        for text in (document.summary, document.summary_tokens, *document.other_summaries):
            check_length(text or "", document.location)
        documents.append(replace(document, article=""))
    return documents


def _numbered_files(folder: Path, kind: str) -> dict[int, Path]:
    """Files of this kind in the folder or in its subfolder `kind`; failing that, the other's."""
    if (folder / kind).is_dir():
        folder /= kind
    by_kind: dict[str, dict[int, Path]] = {}
    for file in sorted(folder.glob("*.txt")):
        if match := _NUMBERED_FILE.fullmatch(file.name):
            other = by_kind.setdefault(match[2], {}).setdefault(int(match[1]), file)
            if other != file:
                raise UserError(f"{other} and {file} have the same number.")
    return by_kind.get(kind) or next(iter(by_kind.values()), {})


def _read_folder(path: str, files: dict[int, Path], options: ReadOptions) -> Summaries:
    whole = ReadOptions(format=Format.TEXT, encoding=options.encoding, needs=options.needs)
    texts = {n: _read(str(file), whole)[0].summary or "" for n, file in sorted(files.items())}
    marked = any("\n" in text for text in texts.values())
    return Summaries(path, texts, max(texts) + 1, is_folder=True, has_sentence_marks=marked)


def _summaries(path: str, documents: Sequence[Document]) -> Summaries:
    # An id made from the position, such as `test.csv:3`, says no more than the order does.
    has_ids = not all(":" in d.id and d.location.endswith(d.id) for d in documents)
    return Summaries(
        path,
        {position: document.summary or "" for position, document in enumerate(documents)},
        len(documents),
        ids=[from_inert_cell(document.id) for document in documents] if has_ids else None,
        has_sentence_marks=all(document.tokenized for document in documents),
    )
