"""A reconstruction loss on the words that a summary copies. It is not from a paper."""

from typing import Any

import tensorflow as tf

from pgn_keras.kernels.tensors import group_sums
from pgn_keras.layers.base import or_all_real, serializable
from pgn_keras.layers.loss_term import Trace
from pgn_keras.layers.reconstructors import Reconstructor


@serializable
class WordReconstructor(Reconstructor):
    """The share of the source's IDF that lies on words which the summary does not copy.

    A word counts as copied once its probabilities of being copied, summed over the steps, reach 1.
    Unlike Eq. 12 of You et al., it reads no embedding: only the output distribution can meet it.

    Takes the probability of copying each position at each step, [B, T, I], and the source's
    extended ids and IDF, [B, I].

    >>> copied, ids = tf.constant([[[1.0, 0.0, 0.0]]]), tf.constant([[5, 6, 5]])
    >>> WordReconstructor(10)(copied, ids, tf.constant([[3.0, 2.0, 3.0]])).numpy()
    array([0.25], dtype=float32)

    Args:
        vocab_size: V. A word past it is taken to be as rare as the rarest of its source.
        weight: Its share of the objective.
    """

    def __init__(self, vocab_size: int, weight: float = 2.0, **options: Any) -> None:
        super().__init__(weight, **options)
        self.vocab_size = vocab_size

    def call(
        self,
        copied: tf.Tensor,
        source_ids: tf.Tensor,
        source_idf: tf.Tensor,
        copied_mask: tf.Tensor | None = None,
        source_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        real, steps = or_all_real(source_mask, source_ids), or_all_real(copied_mask, copied)
        by_position = tf.reduce_sum(tf.where(steps[..., None] & real[:, None], copied, 0.0), 1)
        missing = tf.nn.relu(1 - group_sums(by_position, _word_numbers(source_ids)))
        rarest = tf.reduce_max(tf.where(real, source_idf, 0.0), 1, keepdims=True)
        idf = tf.where(real, tf.where(source_ids < self.vocab_size, source_idf, rarest), 0.0)
        return tf.math.divide_no_nan(tf.reduce_sum(idf * missing, 1), tf.reduce_sum(idf, 1))

    def measure(self, trace: Trace, training: bool) -> tf.Tensor:
        assert trace.p_gen is not None  # `Config` refuses a model that cannot copy.
        copied = (1 - trace.p_gen[..., None]) * trace.copy_attention  # The second term of Eq. 5.
        masks = {"copied_mask": trace.summary_mask, "source_mask": trace.source_mask}
        return self(copied, trace.source_ids, trace.source_idf, **masks)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocab_size": self.vocab_size}


def _word_numbers(ids: tf.Tensor) -> tf.Tensor:
    """[B, I] -> the same: equal for equal ids of a row, and below I."""
    order = tf.argsort(ids)
    ordered = tf.gather(ids, order, batch_dims=1)
    is_new = tf.pad(tf.cast(ordered[:, 1:] > ordered[:, :-1], tf.int32), [[0, 0], [1, 0]])
    return tf.gather(tf.cumsum(is_new, 1), tf.argsort(order), batch_dims=1)
