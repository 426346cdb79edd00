"""The LSTM cell and the bidirectional encoder, in TensorFlow 1's layout."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_keras.kernels.recurrence import scan
from pgn_keras.kernels.tensors import batch_major, dims, time_major
from pgn_keras.layers.base import Dense, Layer, Shape, joined, or_all_real, reach, serializable


class LSTMState(NamedTuple):
    cell: tf.Tensor  # [..., H]
    hidden: tf.Tensor  # [..., H]


def lstm_gates(units: int, init_range: float, **options: Any) -> Dense:
    """The map from [input; hidden] to the input, candidate, forget and output gates."""
    initializer = keras.initializers.RandomUniform(-init_range, init_range)
    return Dense(4 * units, kernel_initializer=initializer, **options)


def lstm_step(gates: Dense, inputs: tf.Tensor, state: LSTMState) -> LSTMState:
    """The forget bias of 1 is not in the weights."""
    input_gate, candidate, forget, output_gate = tf.split(
        gates(joined(inputs, state.hidden)), 4, -1
    )
    cell = state.cell * tf.sigmoid(forget + 1) + tf.sigmoid(input_gate) * tf.tanh(candidate)
    return LSTMState(cell, tf.tanh(cell) * tf.sigmoid(output_gate))


@serializable
class BidirectionalLSTM(Layer):
    """The encoder. Masked steps leave the state as it was.

    Maps embeddings [B, I, E] to the states h_i, [B, I, 2H], and to the last `(cell, hidden)` of
    both directions, each [B, 2H].

    >>> states, (cell, hidden) = BidirectionalLSTM(8)(keras.random.normal([2, 5, 3]))
    >>> tuple(states.shape), tuple(hidden.shape)
    ((2, 5, 16), (2, 16))

    Args:
        units: H, the width of each direction.
        init_range: The initial kernels are uniform within this range.
    """

    def __init__(self, units: int, init_range: float = 0.02, **options: Any) -> None:
        super().__init__(**options)
        self.units, self.init_range = units, init_range
        self.forward = lstm_gates(units, init_range, **self.part("forward"))
        self.backward = lstm_gates(units, init_range, **self.part("backward"))

    def build(self, input_shape: Shape) -> None:
        for gates in (self.forward, self.backward):
            gates.built_for(input_shape[-1] + self.units)

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tuple[tf.Tensor, LSTMState]:
        mask = or_all_real(mask, inputs)
        lengths = reach(mask)

        def reverse(sequence: tf.Tensor) -> tf.Tensor:
            return tf.reverse_sequence(sequence, lengths, seq_axis=1, batch_axis=0)

        forward, forward_end = self._run(self.forward, inputs, mask, lengths)
        backward, backward_end = self._run(self.backward, reverse(inputs), reverse(mask), lengths)
        last = (joined(*both)[:, 0] for both in zip(forward_end, backward_end, strict=True))
        return joined(forward, reverse(backward)), LSTMState(*last)

    def _run(
        self, gates: Dense, inputs: tf.Tensor, mask: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[tf.Tensor, LSTMState]:
        def step(_: None, state: LSTMState, now: Any) -> tuple[LSTMState, tf.Tensor]:
            embeddings, real = now
            updated = lstm_step(gates, embeddings, state)
            kept = tf.nest.map_structure(lambda new, old: tf.where(real, new, old), updated, state)
            return kept, kept.hidden

        zeros = tf.zeros([dims(inputs)[0], 1, self.units])
        sequences = (time_major(inputs), time_major(mask[..., None]))
        last, hidden = scan(
            step, gates, None, LSTMState(zeros, zeros), sequences, tf.reduce_max(lengths)
        )
        return batch_major(hidden), last

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "init_range": self.init_range}
