"""The decoder's attention over its own earlier states."""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.kernels.products import matmul
from pgn_keras.kernels.tensors import dims
from pgn_keras.layers.attention import AdditiveAttention
from pgn_keras.layers.base import Shape, or_all_real, reach, serializable, softmax_over


class History(NamedTuple):
    """The decoder's states so far, and their keys. Slots not yet written are zero."""

    states: tf.Tensor  # [B, N, T, H]
    keys: tf.Tensor  # [B, N, T, A]


@serializable
class DecoderSelfAttention(AdditiveAttention):
    """s*_t of Nie et al. Eq. 13-15: attention over the states before t, and zero at the first.

    Maps the decoder's states [B, T, H] to [B, T, H].

    >>> tuple(DecoderSelfAttention()(tf.ones([2, 3, 4])).shape)
    (2, 3, 4)

    Args:
        units: A, the width of the tanh. By default H.
    """

    def __init__(self, units: int | None = None, **options: Any) -> None:
        super().__init__(units, **options)

    def build(self, input_shape: Shape) -> None:  # type: ignore[override]
        super().build(input_shape, input_shape)

    def call(self, states: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:  # type: ignore[override]
        mask, time = or_all_real(mask, states), tf.range(tf.shape(states)[1])
        memory = self.remember(states, mask)
        scores = self.score_in_turn(states, memory, tf.reduce_max(reach(mask)))  # Eq. 13
        weights = softmax_over(scores, memory.real & (time[None] < time[:, None]))  # Eq. 14
        return matmul(weights, states, dtype=self.compute_dtype)  # Eq. 15

    def empty_history(self, batch_size: tf.Tensor, max_steps: int) -> History:
        widths = (self.key.kernel.shape[0], self.key.units)
        return History(*(tf.zeros([batch_size, 1, max_steps, width]) for width in widths))

    def step(
        self, history: History, hidden: tf.Tensor, time: tf.Tensor
    ) -> tuple[tf.Tensor, History]:
        """One step of `call`: [B, N, H] -> s*_t, and the history with `hidden` added."""
        *leading, slot_count, width = dims(history.keys)
        slots = tf.range(slot_count)
        # Each hypothesis has keys of its own, so it is scored as an article is.
        query, keys = (
            tf.reshape(x, [-1, n, width])
            for x, n in ((self.query(hidden), 1), (history.keys, slot_count))
        )
        scores = tf.reshape(self.score(query, keys, None), [*leading, slot_count])
        summary = tf.reduce_sum(softmax_over(scores, slots < time)[..., None] * history.states, 2)
        here = tf.equal(slots, time)[:, None]
        return summary, History(
            tf.where(here, hidden[:, :, None], history.states),
            tf.where(here, self.key(hidden)[:, :, None], history.keys),
        )

    def get_config(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().get_config().items() if name != "use_coverage"
        }
