"""How a loss travels from a model or a reconstructor to the trainer."""

from typing import NamedTuple, Self

import tensorflow as tf


class Loss(NamedTuple):
    """A batch's loss. Empty examples, which fill out a batch, count zero."""

    total: tf.Tensor  # []: the sum over examples, which is what gets differentiated
    per_example: tf.Tensor  # [B]: what gets reported

    @classmethod
    def of(cls, per_example: tf.Tensor) -> Self:
        return cls(tf.reduce_sum(per_example), per_example)

    def weighted(self, weight: float) -> Self:
        """Scales the loss's share of the objective; the reported value stays as it is."""
        return self._replace(total=weight * self.total)


def token_weights(lengths: tf.Tensor, steps: int | tf.Tensor) -> tf.Tensor:
    """[B] -> [B, T]: 1 / length on real tokens, so that a weighted sum is an example's mean."""
    real = tf.sequence_mask(lengths, steps, tf.float32)
    return real / tf.cast(tf.maximum(lengths, 1), tf.float32)[:, None]


def token_mean(values: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """[B, T] -> [B]."""
    return tf.reduce_sum(values * token_weights(lengths, tf.shape(values)[1]), -1)
