"""Predicts which of an article's words its summary will hold, and how long that will be."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from data_pipeline.vocabulary import UNK_ID
from data_pipeline.word_features import BUCKETS, FEATURES, MOST_REPEATS, WordFeatures
from pgn_keras.kernels.tensors import LOG_ZERO, dims
from pgn_keras.layers.base import (
    Dense,
    Layer,
    Shape,
    embedding,
    joined,
    known,
    or_all_real,
    serializable,
)
from pgn_keras.layers.dropout import Dropout

WIDTH = 64
BIGRAM, TRIGRAM = MOST_REPEATS, MOST_REPEATS + 1  # Columns of `Salience.logits`.
TARGETS = MOST_REPEATS + 2

_DILATIONS = (1, 3, 9, 1)
_LOCAL_LAYERS = 2  # The convolutions that come before words hear from the rest of the article.
_SENTENCES = 48  # Later ones share the last slot.
USUAL_LOG_LENGTH = 3.8
_LENGTH_SCALE = 0.3  # Keeps Adam's first steps from throwing the length far off.


class Salience(NamedTuple):
    """The columns of `logits` say that the summary has the word's stem at least once, at least
    twice and so on, that it has the bigram which ends here, and the trigram around here."""

    logits: tf.Tensor  # [B, I, TARGETS]
    log_length: tf.Tensor  # [B]: of 1 + the summary's words
    states: tf.Tensor  # [B, I, WIDTH]


@serializable
class SalienceHead(Layer):
    """Residual convolutions over words, their counts in the article, their IDF and their places.

    Maps extended ids [B, I] and the `WordFeatures` of the same tokens to `Salience`. It has an
    encoder of its own because the BiLSTM is too slow over a whole article.

    >>> from data_pipeline.word_features import word_features
    >>> features = word_features(tf.strings.split(["the ferry sails ."]), 4)
    >>> tuple(SalienceHead(idf=[1.0] * 9)(tf.constant([[4, 5, 9, 6]]), features).logits.shape)
    (1, 4, 6)

    Args:
        idf: The IDF of each word of the vocabulary.
        dropout: The share of the words to drop. Twice that share of their units is dropped too.
    """

    def __init__(self, idf: ArrayLike, dropout: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self.idf = np.asarray(idf, np.float32)
        # It learns in fewer epochs than the decoder beside it, and so needs more restraint.
        self.dropout, self.word_dropout = Dropout(min(2 * dropout, 0.5)), Dropout(dropout)

    def build(self, _: Shape | None = None) -> None:
        def small() -> keras.initializers.Initializer:
            return keras.initializers.RandomNormal(stddev=0.1)

        def dense(name: str, inputs: int, units: int, **options: Any) -> Dense:
            return Dense(units, **options, **self.part(name)).built_for(inputs)

        self.words = embedding(f"{self.name}.words", len(self.idf), WIDTH, small())
        self.features = dense(
            "features", (FEATURES + 2) * BUCKETS, WIDTH, kernel_initializer=small(), use_bias=False
        )
        self.convolutions = [
            dense(f"convolution_{index}", 3 * WIDTH, WIDTH) for index in range(len(_DILATIONS))
        ]
        self.mentions = dense("mentions", 2 * WIDTH, WIDTH)
        self.sentence_attention = dense("sentence_attention", WIDTH, 3 * WIDTH)
        self.sentence_hidden = dense("sentence_hidden", 3 * WIDTH, 2 * WIDTH)
        self.sentence_output = dense("sentence_output", 2 * WIDTH, WIDTH)
        self.uses = dense("uses", WIDTH, TARGETS)
        self.length = dense("length", WIDTH, 1)

    def call(
        self,
        ids: tf.Tensor,
        features: WordFeatures,
        ids_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> Salience:
        features = WordFeatures(*features)  # A saved functional model gives a plain tuple.
        real = tf.cast(or_all_real(ids_mask, ids), tf.float32)[..., None]
        states = self._embed(ids, features, training)
        for index, dilation in enumerate(_DILATIONS):
            if index == _LOCAL_LAYERS:
                states += self._from_other_mentions(_normalized(states), features.stem, real)
                states += self._from_other_sentences(_normalized(states), features.sentence, real)
            here = _normalized(states) * real
            around = tf.pad(here, [[0, 0], [dilation, dilation], [0, 0]])
            before, after = around[:, : -2 * dilation], around[:, 2 * dilation :]
            states += tf.nn.relu(self.convolutions[index](joined(before, here, after)))
        states = _normalized(states)
        log_length = USUAL_LOG_LENGTH + _LENGTH_SCALE * self.length(_mean(states, real))[:, 0, 0]
        return Salience(self.uses(states), log_length, states)

    def _embed(self, ids: tf.Tensor, features: WordFeatures, training: bool) -> tf.Tensor:
        ids = known(ids, len(self.idf), UNK_ID)
        kept = self.word_dropout(tf.ones_like(ids, tf.float32), training=training) > 0
        ids = tf.where(kept, ids, UNK_ID)
        idf_buckets = np.minimum(2 * self.idf, BUCKETS - 1).astype(np.int32)
        own = tf.stack([features.form, tf.gather(idf_buckets, ids)], -1)
        buckets = tf.one_hot(tf.concat([features.buckets, own], -1), BUCKETS)
        buckets = tf.reshape(buckets, [*dims(ids), (FEATURES + 2) * BUCKETS])
        return self.dropout(self.words(ids), training=training) + self.features(buckets)

    def _from_other_mentions(
        self, states: tf.Tensor, stem: tf.Tensor, real: tf.Tensor
    ) -> tf.Tensor:
        """Each word sees the mean state of all words with its stem."""
        slots = stem + tf.shape(stem)[1] * tf.range(tf.shape(stem)[0])[:, None]
        sums, counts = (
            tf.math.unsorted_segment_sum(x, slots, tf.size(stem)) for x in (states * real, real)
        )
        means = tf.gather(sums / tf.maximum(counts, 1), slots)
        return tf.nn.relu(self.mentions(joined(states, means)))

    def _from_other_sentences(
        self, states: tf.Tensor, sentence: tf.Tensor, real: tf.Tensor
    ) -> tf.Tensor:
        """Sentences attend to one another and meet the article's mean, then tell their words."""
        member = tf.one_hot(tf.minimum(sentence, _SENTENCES - 1), _SENTENCES) * real  # [B, I, S]
        sizes = tf.reduce_sum(member, 1)[..., None]
        sentences = _normalized(tf.matmul(member, states, transpose_a=True) / tf.maximum(sizes, 1))
        query, key, value = tf.split(self.sentence_attention(sentences), 3, -1)
        scores = tf.matmul(query, key, transpose_b=True) / WIDTH**0.5
        attention = tf.nn.softmax(tf.where(tf.linalg.matrix_transpose(sizes) > 0, scores, LOG_ZERO))
        central = sentences * _mean(sentences, sizes)
        hidden = tf.nn.relu(self.sentence_hidden(joined(sentences, attention @ value, central)))
        return member @ self.sentence_output(hidden)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"idf": self.idf.tolist(), "dropout": self.word_dropout.rate}


def _mean(states: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """[B, N, D], [B, N, 1] -> [B, 1, D]."""
    total = tf.reduce_sum(weights, 1, keepdims=True)
    return tf.reduce_sum(states * weights, 1, keepdims=True) / tf.maximum(total, 1)


def _normalized(states: tf.Tensor) -> tf.Tensor:
    """Layer normalization without a gain or a bias, which the next linear map would absorb."""
    centred = states - tf.reduce_mean(states, -1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-5)
