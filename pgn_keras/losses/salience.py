"""What the salience head and the sentence edges are trained on. Each loss is per example, [B]."""

import tensorflow as tf

from data_pipeline.word_features import MOST_REPEATS, WordFeatures, WordLabels
from pgn_keras.layers.salience import Salience
from pgn_keras.layers.sentence_edges import Edges

# By column of `Salience.logits`. Repeats matter least, and n-grams are what tells sentences apart.
_TARGET_WEIGHTS = (1.0, *[0.3] * (MOST_REPEATS - 1), 1.5, 1.5)
_LENGTH_WEIGHT = 0.3
_MARKS_AFTER_A_SENTENCE = 2  # As in `. ''`.


def salience_loss(predicted: Salience, features: WordFeatures, labels: WordLabels) -> tf.Tensor:
    """Cross-entropy over the words that ROUGE counts, and the squared error of the log length."""
    held = tf.concat([labels.uses[..., :1] > tf.range(MOST_REPEATS), labels.uses[..., 1:] > 0], -1)
    by_word = tf.reduce_sum(_cross_entropy(held, predicted.logits) * _TARGET_WEIGHTS, -1)
    error = predicted.log_length - tf.math.log1p(tf.cast(labels.length, tf.float32))
    is_example = tf.cast(tf.reduce_any(features.size > 0, 1), tf.float32)
    return _mean_over(by_word, features.size > 0) + _LENGTH_WEIGHT * is_example * tf.square(error)


def edge_loss(predicted: Edges, features: WordFeatures, lengths: tf.Tensor) -> tf.Tensor:
    """Cross-entropy of both edges, leaving out the last tokens, whose sequel was not read."""

    def following(values: tf.Tensor) -> tf.Tensor:
        return tf.pad(values[:, 1:], [[0, 0], [0, 1]])

    opens = features.sentence > tf.pad(features.sentence[:, :-1], [[0, 0], [1, 0]], "CONSTANT", -1)
    closes = following(opens)
    for _ in range(_MARKS_AFTER_A_SENTENCE):
        closes |= following(closes & tf.equal(features.size, 0))
    both = _cross_entropy(opens, predicted.opens) + _cross_entropy(closes, predicted.closes)
    known = tf.sequence_mask(lengths - _MARKS_AFTER_A_SENTENCE - 1, tf.shape(opens)[1])
    return _mean_over(both, known)


def _cross_entropy(truth: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(truth, tf.float32), logits)


def _mean_over(values: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(counted, tf.float32)
    return tf.reduce_sum(values * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1)
