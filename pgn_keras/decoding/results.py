"""Documents in, Python results out, a batch at a time."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.documents import Document
from data_pipeline.examples import as_tensor, in_batches, tokenize_references, tokenized_flags
from data_pipeline.ragged import numpy_rows
from pgn_keras.decoding.abstraction import Searched
from pgn_keras.decoding.excerpts import Written
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.summary import Summary
from pgn_keras.decoding.text_summarizer import Decoded, TextSummarizer
from pgn_keras.process.devices import full_float32


class Result(NamedTuple):
    """The arrays are this document's rows of `Decoded`."""

    document: Document
    summary: Summary
    reference: str  # Tokenized, a sentence a line. Empty where there is none.
    article_words: np.ndarray  # Of bytes.
    mended_words: np.ndarray
    article_spellings: np.ndarray
    source_ids: np.ndarray
    searched: Searched | None


def decode_documents(
    graph: TextSummarizer, documents: Iterable[Document], once: bool = False
) -> Iterator[Result]:
    """`once` says that the graph will not be used again."""
    for batch, decoded in _decoded_batches(graph, documents, once):
        has_references = any(document.summary for document in batch)
        references = tokenize_references(batch) if has_references else [b""] * len(batch)
        arrays = (decoded.words, decoded.mended_words, decoded.spellings, decoded.source_ids)
        searches: Iterable[Searched | None] = [None] * len(batch)
        if decoded.searched:
            searches = map(Searched, *map(_rows, decoded.searched))
        texts = (reference.decode() for reference in references)
        yield from map(
            Result, batch, _summaries(batch, decoded), texts, *map(_rows, arrays), searches
        )


def summarize_documents(graph: TextSummarizer, documents: Iterable[Document]) -> Iterator[Summary]:
    """Only the summaries, which spares turning every word of every article into an object."""
    for batch, decoded in _decoded_batches(graph, documents):
        yield from _summaries(batch, decoded)


def summarize_batch(graph: TextSummarizer, batch: list[Document], asked: Length) -> list[Summary]:
    return _summaries(batch, _decode(graph, batch, asked))


def batches_at_once(graph: TextSummarizer) -> int:
    """Extraction is mostly string ops, each on one core, so two batches run side by side."""
    return 2 if graph.config.summary_style == "extractive" else 1


def _decode(
    graph: TextSummarizer, batch: list[Document], asked: Length | None = None, eagerly: bool = False
) -> Decoded:
    asked = asked or Length.of_each([graph.config] * len(batch))
    with full_float32():
        decode = graph.decode_eagerly if eagerly else graph.decode
        return decode(as_tensor(d.article for d in batch), tokenized_flags(batch), asked)


def _decoded_batches(
    graph: TextSummarizer, documents: Iterable[Document], once: bool = False
) -> Iterator[tuple[list[Document], Decoded]]:
    def decode(batch: list[Document]) -> tuple[list[Document], Decoded]:
        return batch, _decode(graph, batch)

    batches, threads = in_batches(documents, graph.config.decode_batch_size), batches_at_once(graph)
    if once and (first := next(batches, None)):
        if len(first) < graph.config.decode_batch_size:  # Most likely it is the only one.
            yield first, _decode(graph, first, eagerly=True)
        else:
            batches = itertools.chain([first], batches)
    if threads == 1:
        yield from map(decode, batches)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[tuple[list[Document], Decoded]]] = deque()
        for batch in batches:
            running.append(pool.submit(decode, batch))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _summaries(batch: list[Document], decoded: Decoded) -> list[Summary]:
    rows = map(Written, *(column.numpy().tolist() for column in decoded.written))
    scores = (
        decoded.searched.mean_log_prob.numpy().tolist() if decoded.searched else [0.0] * len(batch)
    )
    return [
        Summary(
            id=document.id,
            summary=written.summary.decode(),
            tokens=written.tokens.decode(),
            mean_log_prob=score,
            truncated=truncated,
            spans=[span for span in written.spans if span[0] >= 0],
            joined=[sentence.decode() for sentence in written.joined if sentence],
            cut_short=written.cut_short,
            alternatives=[text.decode() for text in written.alternatives if text],
        )
        for document, written, score, truncated in zip(
            batch, rows, scores, decoded.truncated.numpy().tolist(), strict=True
        )
    ]


def _rows(column: tf.Tensor | tf.RaggedTensor) -> Any:
    return numpy_rows(column) if isinstance(column, tf.RaggedTensor) else column.numpy()
