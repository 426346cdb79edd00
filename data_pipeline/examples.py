"""Documents from any source, tokenized a batch at a time."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from data_pipeline.corpus import Corpus, is_prepared
from data_pipeline.documents import Document
from data_pipeline.readers import ReadOptions, read_documents
from data_pipeline.tokenization import tokenize_summaries, tokenize_to_text

_log = logging.getLogger(__name__)

_BATCH_CHARACTERS = 2**22
_LOCATIONS_SHOWN = 5
_TEXTS = (tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.bool))


class Example(NamedTuple):
    document: Document
    article: bytes  # Tokens between spaces.
    summary: bytes  # Likewise, a sentence a line.

    @property
    def usable(self) -> bool:
        return bool(self.article and self.summary)


class Tally:
    """Counts records of one kind, and remembers where the first few are."""

    def __init__(self) -> None:
        self.count = 0
        self._locations: list[str] = []

    def add(self, document: Document) -> None:
        self.count += 1
        if self.count <= _LOCATIONS_SHOWN:
            self._locations.append(document.location)

    def report(self, what: str) -> None:
        if self.count:
            more = ", ..." if self.count > _LOCATIONS_SHOWN else ""
            _log.warning("%s: %d (%s%s).", what, self.count, ", ".join(self._locations), more)


def open_documents(data_path: str, options: ReadOptions) -> Iterator[Document]:
    """`read_documents`, extended to prepared folders."""
    if is_prepared(data_path):
        return Corpus.open(Path(data_path)).documents()
    return read_documents(data_path, options)


def in_batches(documents: Iterable[Document], size: int) -> Iterator[list[Document]]:
    """Lists of `size` documents, or of fewer where their texts are huge."""
    batch: list[Document] = []
    characters = 0
    for document in documents:
        batch.append(document)
        characters += len(document.article) + len(document.summary or "")
        if len(batch) == size or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def as_tensor(texts: Iterable[str | None]) -> tf.Tensor:
    """Texts as a [B] string tensor. JSON can hold lone surrogates, which UTF-8 cannot."""
    return tf.constant([(text or "").encode(errors="replace") for text in texts], tf.string)


def tokenized_flags(documents: list[Document]) -> tf.Tensor:
    return tf.constant([document.tokenized for document in documents], tf.bool)


_article_tokens = tf.function(tokenize_to_text, input_signature=_TEXTS, autograph=False)
_summary_tokens = tf.function(tokenize_summaries, input_signature=_TEXTS, autograph=False)


def tokenize_references(documents: list[Document]) -> list[bytes]:
    texts = as_tensor(document.summary for document in documents)
    return list(_summary_tokens(texts, tokenized_flags(documents)).numpy())


def tokenize_documents(documents: Iterable[Document]) -> Iterator[Example]:
    for batch in in_batches(documents, 256):
        texts = as_tensor(document.article for document in batch)
        articles = _article_tokens(texts, tokenized_flags(batch)).numpy()
        yield from map(Example, batch, articles, tokenize_references(batch))
