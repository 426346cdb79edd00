"""How a loss joins a model's objective."""

import re
from typing import Any, NamedTuple, Self

import tensorflow as tf

from pgn_keras.layers.base import Layer


class Loss(NamedTuple):
    """A batch's loss. Empty examples, which fill out a batch, count zero."""

    total: tf.Tensor  # []: its part of the objective, weighted and summed over the examples
    per_example: tf.Tensor  # [B]: unweighted, as it is reported

    @classmethod
    def of(cls, per_example: tf.Tensor) -> Self:
        return cls(tf.reduce_sum(per_example), per_example)


class Trace(NamedTuple):
    """What teacher forcing leaves for the loss terms. A field that a model lacks is None.

    With salience, the source is the excerpt that the decoder read.
    """

    source_ids: tf.Tensor  # [B, I]
    source_mask: tf.Tensor  # [B, I]
    source_embeddings: tf.Tensor  # [B, I, E]
    summary_ids: tf.Tensor  # [B, T]: the reference
    summary_mask: tf.Tensor  # [B, T]
    summary_embeddings: tf.Tensor  # [B, T, E]: You et al. Eq. 10
    decoder_states: tf.Tensor  # [B, T, H]
    attention: tf.Tensor  # [B, T, I]
    token_losses: tf.Tensor  # [B, T]: -log P(the reference's word)
    predicted_ids: tf.Tensor  # [B, T]: the argmax of the output distribution
    copy_attention: tf.Tensor | None = None  # [B, T, I]
    p_gen: tf.Tensor | None = None  # [B, T]
    coverage: tf.Tensor | None = None  # [B, T, I]: the sum of attention before each step
    source_idf: tf.Tensor | None = None  # [B, I]
    predicted_idf: tf.Tensor | None = None  # [B, T]


class LossTerm(Layer):
    """A part of the objective. Its `call` maps a `Trace` to each example's loss, [B].

    >>> class CopyMore(LossTerm):
    ...     def call(self, trace):
    ...         return token_mean(trace.p_gen, trace.summary_mask)
    >>> CopyMore(weight=0.1).loss_name
    'copy_more'

    Args:
        weight: What the loss is multiplied by in the objective.
    """

    def __init__(self, weight: float = 1.0, name: str | None = None, **options: Any) -> None:
        # Keras would number its instances, and a resumed run has to find the same name.
        usual = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()
        super().__init__(name=name or usual, **options)
        self.weight = weight

    @property
    def loss_name(self) -> str:
        """What logs and TensorBoard call it."""
        return self.name

    def measure(self, trace: Trace, training: bool) -> tf.Tensor | Loss:
        """A term whose `call` takes tensors picks them from the trace here."""
        return self(trace, training=training)

    def compute_mask(self, *_: Any) -> None:
        """One number an example has no steps to mask."""

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"weight": self.weight}


def token_weights(mask: tf.Tensor) -> tf.Tensor:
    """[B, T] -> the same: 1 / length on real tokens, so that a weighted sum is their mean."""
    real = tf.cast(mask, tf.float32)
    return real / tf.maximum(tf.reduce_sum(real, -1, keepdims=True), 1)


def token_mean(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[B, T] -> [B]."""
    return tf.reduce_sum(values * token_weights(mask), -1)
