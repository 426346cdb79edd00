"""Reads what --mode=score compares: the original's folders, JSON Lines and corpora."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, read_documents
from data_pipeline.readers.columns import USUAL_NAMES, Origin, make_document, match_columns
from data_pipeline.readers.formats import Format, format_of
from data_pipeline.readers.text import read_lines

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
    """

    path: str
    texts: dict[int, str]
    count: int
    ids: list[str] | None = None
    tokens: dict[int, str] | None = None
    is_folder: bool = False
    has_sentence_marks: bool = False


def read_references(path: str) -> Summaries:
    """From a folder in the original's layout, JSON Lines, or any corpus that has references."""
    if files := _numbered_files(Path(path), "reference"):
        return _read_folder(path, files)
    if Path(path).is_file() and format_of(path) in (Format.JSON_LINES, Format.JSON, Format.UNKNOWN):
        # Unlike a corpus, this need not hold articles.
        documents = [document for document, _ in _read_json_lines(path)]
    else:
        documents = [replace(document, article="") for document in read_documents(path)]
    references = _from_documents(path, documents)
    texts = {position: text for position, text in references.texts.items() if text.strip()}
    if not texts:
        raise UserError(
            f"{path} has no references: neither files such as 000000_reference.txt nor text under "
            f"any of {', '.join(USUAL_NAMES['summary'])}."
        )
    if len(texts) < references.count:
        _log.warning("Records without a reference are left out: %d.", references.count - len(texts))
    return replace(references, texts=texts)


def read_system(path: str) -> Summaries:
    """From a folder in the original's layout, or JSON Lines."""
    if files := _numbered_files(Path(path), "decoded"):
        return _read_folder(path, files)
    if Path(path).is_dir():
        raise UserError(f"{path} has no files such as 000000_decoded.txt.")
    documents, tokens = [], {}
    for position, (document, its_tokens) in enumerate(_read_json_lines(path)):
        if document.summary is None:
            raise UserError(f"{document.location}: the record has no `summary`.")
        documents.append(document)
        if isinstance(its_tokens, str):
            tokens[position] = its_tokens
    if not documents:
        raise UserError(f"{path} has no summaries.")
    system = _from_documents(path, documents)
    return replace(system, tokens=tokens) if len(tokens) == len(documents) else system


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


def _read_folder(path: str, files: dict[int, Path]) -> Summaries:
    texts = {
        number: "\n".join(line for _, line in read_lines(file)).strip()
        for number, file in sorted(files.items())
    }
    marked = any("\n" in text for text in texts.values())
    return Summaries(path, texts, max(texts) + 1, is_folder=True, has_sentence_marks=marked)


def _read_json_lines(path: str) -> Iterator[tuple[Document, Any]]:
    """Each record without its article, and its `tokens`, if any."""
    origin = Origin(path, Path(path).name)
    for number, line in read_lines(Path(path)):
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{path}:{number}: not JSON Lines, which has one whole object a line.")
        columns = match_columns(record, ReadOptions()) | {"article": ""}
        yield make_document(record, columns, origin, number), record.get("tokens")


def _from_documents(path: str, documents: Sequence[Document]) -> Summaries:
    # An id made from the position, such as `test.csv:3`, says no more than the order does.
    has_ids = not all(":" in d.id and d.location.endswith(d.id) for d in documents)
    return Summaries(
        path,
        {position: document.summary or "" for position, document in enumerate(documents)},
        len(documents),
        ids=[document.id for document in documents] if has_ids else None,
        has_sentence_marks=all(document.tokenized for document in documents),
    )
