"""Counts over a corpus, given as a dataset of ([B] articles, [B] summaries), both tokenized."""

from collections import Counter

import numpy as np
import tensorflow as tf

from data_pipeline.codec import WordCodec
from data_pipeline.idf import IdfTables, inverse_frequencies
from data_pipeline.ragged import numpy_rows
from data_pipeline.vocabulary import STOP_ID, UNK_ID, Vocabulary

_PARALLEL_BATCHES = 2


def count_words(pairs: tf.data.Dataset) -> Counter[bytes]:
    """Every word's count, in order of first appearance."""

    @tf.autograph.experimental.do_not_convert
    def count(articles: tf.Tensor, summaries: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        words, _, counts = tf.unique_with_counts(
            tf.strings.split(articles + " " + summaries).values
        )
        return words, counts

    totals: Counter[bytes] = Counter()
    for words, counts in pairs.map(count, _PARALLEL_BATCHES).as_numpy_iterator():
        totals.update(dict(zip(words, counts.tolist(), strict=True)))
    return totals


def count_idf(pairs: tf.data.Dataset, vocabulary: Vocabulary) -> IdfTables:
    """You et al. Eq. 14, for each side. Unknown words count as [UNK]."""
    codec, size = WordCodec(vocabulary), len(vocabulary)

    @tf.autograph.experimental.do_not_convert
    def look_up(*sides: tf.Tensor) -> tuple[tf.RaggedTensor, ...]:
        return tuple(tf.ragged.map_flat_values(codec.known_ids, tf.strings.split(s)) for s in sides)

    frequencies = np.zeros([2, size], np.int64)
    documents = tokens = unknown = 0
    for sides in pairs.map(look_up, _PARALLEL_BATCHES):
        for counts, ids in zip(frequencies, sides, strict=True):
            for text in numpy_rows(ids):
                counts[text] += 1  # An index that repeats is raised only once.
        article_ids = sides[0].values.numpy()
        documents += int(sides[0].nrows())
        tokens += len(article_ids)
        unknown += int(np.count_nonzero(article_ids == UNK_ID))
    # Every target ends in [STOP]. Left out, it would weigh as much as the rarest word.
    frequencies[1, STOP_ID] = documents
    source, target = inverse_frequencies(documents, frequencies)
    return IdfTables(source, target, unknown / max(tokens, 1))
