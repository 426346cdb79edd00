"""Words to a model's ids and back, in TensorFlow ops."""

import abc
import enum
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from data_pipeline.vocabulary import RESERVED, START_ID, STOP_ID, UNK_ID, Vocabulary

WordWeights = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Role(enum.IntEnum):
    """What an id is to the words of a text."""

    WORD = 0  # A word, or its first piece.
    CONTINUATION = 1
    MARKER = 2  # No part of any word.


def extend_word_code(code: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """An int64 that stands for a word, from that of its earlier pieces (or 0) and one more."""
    return code * 1_000_003 + tf.cast(ids, tf.int64) + 1


class Codec(tf.Module, abc.ABC):
    """Ids run from 0 to `size`; any beyond stand for an article's own unknown words."""

    size: int
    unk_id: int
    start_id: int
    stop_id: int
    units: tf.Tensor  # [V] string

    @abc.abstractmethod
    def encode_source(self, words: tf.RaggedTensor, limit: int) -> tf.RaggedTensor:
        """[B, None] words -> [B, None] ids, at most `limit` a row."""

    @abc.abstractmethod
    def encode_pair(
        self, words: tf.RaggedTensor, summaries: tf.Tensor, source_limit: int, target_limit: int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Source ids, and those of [B] tokenized summaries with the stop token if it fits."""

    @abc.abstractmethod
    def decode(
        self, ids: tf.RaggedTensor, source_ids: tf.RaggedTensor, source_words: tf.RaggedTensor
    ) -> tf.RaggedTensor:
        """[B, None] ids of summaries -> [B, None] words."""

    @abc.abstractmethod
    def roles(self, ids: tf.Tensor) -> tf.Tensor:
        """The `Role` of each id."""

    @abc.abstractmethod
    def word_weights(self, table: np.ndarray) -> WordWeights:
        """Turns a weight for each vocabulary word into (ids [B, L], lengths) -> weights [B, L]."""


class WordCodec(Codec):
    """See's ids: an article's unknown words are V, V + 1, ... by first appearance."""

    unk_id, start_id, stop_id = UNK_ID, START_ID, STOP_ID

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.size = len(vocabulary)
        self.units = tf.constant(vocabulary.words)
        known = tf.range(len(RESERVED), self.size)
        self._table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(self.units[len(RESERVED) :], known), UNK_ID
        )

    def known_ids(self, words: tf.Tensor) -> tf.Tensor:
        """Ids within the vocabulary, so UNK_ID for every unknown word."""
        return self._table.lookup(words)

    def encode_source(self, words: tf.RaggedTensor, limit: int) -> tf.RaggedTensor:
        return self._extended_ids(words[:, :limit], words[:, :0])[0]

    def encode_pair(
        self, words: tf.RaggedTensor, summaries: tf.Tensor, source_limit: int, target_limit: int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        source, target = self._extended_ids(words[:, :source_limit], tf.strings.split(summaries))
        stops = tf.fill([target.nrows(), 1], STOP_ID)
        return source, tf.concat([target, stops], 1)[:, :target_limit]

    def decode(
        self, ids: tf.RaggedTensor, source_ids: tf.RaggedTensor, source_words: tf.RaggedTensor
    ) -> tf.RaggedTensor:
        # A source id at position i is that of the word at i, so each unknown word's first
        # position leads back to its text.
        stride = tf.cast(tf.size(source_ids.values), tf.int64) + 1

        def slots(rows: tf.RaggedTensor) -> tf.Tensor:
            offsets = tf.cast(tf.maximum(rows.values - self.size, -1), tf.int64)
            return rows.value_rowids() * stride + offsets + 1

        positions = tf.ragged.range(source_ids.row_lengths()) + source_words.row_starts()[:, None]
        keys, key_index = tf.unique(tf.concat([slots(source_ids), slots(ids)], 0))
        source_keys, wanted = tf.split(key_index, [tf.size(source_ids.values), -1])
        first = tf.math.unsorted_segment_min(positions.values, source_keys, tf.size(keys))
        copied = ids.values >= self.size
        spelled = tf.gather(source_words.values, tf.gather(first, wanted[copied]))
        words = tf.gather(self.units, tf.where(copied, UNK_ID, ids.values))
        return ids.with_values(tf.tensor_scatter_nd_update(words, tf.where(copied), spelled))

    def roles(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.fill(tf.shape(ids), int(Role.WORD))

    def word_weights(self, table: np.ndarray) -> WordWeights:
        weights = tf.constant(table)
        return lambda ids, _: tf.gather(weights, tf.where(ids < self.size, ids, UNK_ID))

    def _extended_ids(
        self, source: tf.RaggedTensor, target: tf.RaggedTensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        words = tf.concat([source.values, target.values], 0)
        rows = tf.concat([source.value_rowids(), target.value_rowids()], 0)
        ids = self.known_ids(words)
        unknown = tf.where(tf.equal(ids, UNK_ID))[:, 0]
        rows = tf.gather(rows, unknown)
        # Number the distinct (article, word) pairs by first appearance. The sources come first,
        # so a number past theirs belongs to a target's word that its article lacks.
        word_index = tf.unique(tf.gather(words, unknown), tf.int64).idx
        numbers = tf.unique(word_index * source.nrows() + rows).idx
        source_size = tf.size(source.values, tf.int64)
        in_sources = tf.reduce_max(tf.where(unknown < source_size, numbers, -1))
        offsets = numbers - tf.gather(
            tf.math.unsorted_segment_min(numbers, rows, source.nrows()), rows
        )
        extended = tf.where(numbers <= in_sources, self.size + offsets, UNK_ID)
        ids = tf.tensor_scatter_nd_update(ids, unknown[:, None], extended)
        return source.with_values(ids[:source_size]), target.with_values(ids[source_size:])
