"""Documents in, Python results out, a batch at a time."""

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
from pgn_keras.decoding.summary import Summary
from pgn_keras.decoding.text_summarizer import Decoded, TextSummarizer

_BATCHES_AT_ONCE = 2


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


def decode_documents(graph: TextSummarizer, documents: Iterable[Document]) -> Iterator[Result]:
    for batch, decoded in _decoded_batches(graph, documents):
        has_references = any(document.summary for document in batch)
        references = tokenize_references(batch) if has_references else [b""] * len(batch)
        columns = [_rows(column) for column in tf.nest.flatten(decoded)]
        for index, document in enumerate(batch):
            own = [None if column is None else column[index] for column in columns]
            row = tf.nest.pack_sequence_as(decoded, own)
            written, searched = row.written, row.searched
            summary = Summary(
                id=document.id,
                summary=written.summary.decode(),
                tokens=written.tokens.decode(),
                mean_log_prob=float(searched.mean_log_prob) if searched else 0.0,
                truncated=bool(row.truncated),
                spans=[span for span in written.spans.tolist() if span[0] >= 0],
                joined=[sentence.decode() for sentence in written.joined if sentence],
                cut_short=bool(written.cut_short),
                alternatives=[text.decode() for text in written.alternatives if text],
            )
            yield Result(
                document,
                summary,
                references[index].decode(),
                row.words,
                row.mended_words,
                row.spellings,
                row.source_ids,
                searched,
            )


def _decoded_batches(
    graph: TextSummarizer, documents: Iterable[Document]
) -> Iterator[tuple[list[Document], Decoded]]:
    def decode(batch: list[Document]) -> tuple[list[Document], Decoded]:
        return batch, graph.decode(as_tensor(d.article for d in batch), tokenized_flags(batch))

    batches = in_batches(documents, graph.config.decode_batch_size)
    if graph.config.summary_style != "extractive":
        yield from map(decode, batches)
        return
    # Extraction is mostly string ops, each on one core, so a second batch runs beside the first.
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        running: deque[Future[tuple[list[Document], Decoded]]] = deque()
        for batch in batches:
            running.append(pool.submit(decode, batch))
            if len(running) > _BATCHES_AT_ONCE:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _rows(column: tf.Tensor | tf.RaggedTensor | None) -> Any:
    if isinstance(column, tf.RaggedTensor):
        return numpy_rows(column)
    return None if column is None else column.numpy()
