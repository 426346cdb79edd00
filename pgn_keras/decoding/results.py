"""Documents in, Python results out, a batch at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from data_pipeline.documents import Document
from data_pipeline.examples import as_tensor, in_batches, tokenize_references, tokenized_flags
from data_pipeline.ragged import numpy_rows
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.summarizer import Summary


class Result(NamedTuple):
    document: Document
    summary: Summary
    reference: str  # Tokenized, a sentence a line. Empty where there is none.
    article_words: np.ndarray  # Of bytes.
    article_spellings: np.ndarray
    source_ids: np.ndarray
    summary_ids: np.ndarray


def decode_documents(graph: TextSummarizer, documents: Iterable[Document]) -> Iterator[Result]:
    for batch in in_batches(documents, graph.config.decode_batch_size):
        decoded = graph.decode(as_tensor(d.article for d in batch), tokenized_flags(batch))
        has_references = any(document.summary for document in batch)
        references = tokenize_references(batch) if has_references else [b""] * len(batch)
        texts, tokens, log_probs, words_read = (
            x.numpy()
            for x in (decoded.summary, decoded.tokens, decoded.mean_log_prob, decoded.words_read)
        )
        ragged = map(numpy_rows, (*decoded.article, decoded.source_ids, decoded.summary_ids))
        for index, (document, words, *rest) in enumerate(zip(batch, *ragged, strict=True)):
            summary = Summary(
                document.id,
                texts[index].decode(),
                tokens[index].decode(),
                float(log_probs[index]),
                truncated=bool(words_read[index] < len(words)),
            )
            yield Result(document, summary, references[index].decode(), words, *rest)
