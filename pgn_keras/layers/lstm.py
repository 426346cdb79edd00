"""The LSTM cell and the bidirectional encoder, in TensorFlow 1's layout."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_keras.layers.linear import Block, Linear, Product
from pgn_keras.layers.recurrence import batch_major, scan, time_major


class LSTMState(NamedTuple):
    cell: tf.Tensor  # [B, N, H]
    hidden: tf.Tensor  # [B, N, H]


def lstm_gates(name: str, input_dim: int, hidden_dim: int, init_range: float) -> Linear:
    """The map from [input; hidden] to the input, candidate, forget and output gates."""
    initializer = keras.initializers.RandomUniform(-init_range, init_range)
    return Linear(name, input_dim + hidden_dim, 4 * hidden_dim, initializer=initializer)


def lstm_update(gates: tf.Tensor, cell: tf.Tensor) -> LSTMState:
    """[B, N, 4H], [B, N, H] -> the next state. The forget bias of 1 is not in the weights."""
    input_gate, candidate, forget_gate, output_gate = tf.split(gates, 4, -1)
    cell = cell * tf.sigmoid(forget_gate + 1) + tf.sigmoid(input_gate) * tf.tanh(candidate)
    return LSTMState(cell, tf.tanh(cell) * tf.sigmoid(output_gate))


class BidirectionalLSTM(Block):
    """[B, I, E] -> h_i, [B, I, 2H], and the last [forward; backward] states, [B, 1, 2H]."""

    def __init__(self, name: str, input_dim: int, hidden_dim: int, init_range: float) -> None:
        super().__init__(name)
        self.hidden_dim = hidden_dim
        self.forward = lstm_gates(f"{name}.forward", input_dim, hidden_dim, init_range)
        self.backward = lstm_gates(f"{name}.backward", input_dim, hidden_dim, init_range)

    def call(self, embeddings: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, LSTMState]:
        real = time_major(tf.sequence_mask(lengths, tf.shape(embeddings)[1])[..., None])
        zeros = tf.zeros([tf.shape(embeddings)[0], 1, self.hidden_dim])

        def run(gates: Product, sequence: tf.Tensor) -> tuple[LSTMState, tf.Tensor]:
            inputs = (time_major(sequence), real)
            state, hidden = scan(
                _step, gates, LSTMState(zeros, zeros), inputs, tf.reduce_max(lengths)
            )
            return state, batch_major(hidden)

        def reverse(sequence: tf.Tensor) -> tf.Tensor:
            return tf.reverse_sequence(sequence, lengths, seq_axis=1, batch_axis=0)

        forward_state, forward = run(self.forward.product(), embeddings)
        backward_state, backward = run(self.backward.product(), reverse(embeddings))
        last = tf.nest.map_structure(
            lambda *both: tf.concat(both, -1), forward_state, backward_state
        )
        return tf.concat([forward, reverse(backward)], -1), last


def _step(gates: Product, state: LSTMState, inputs: Any) -> tuple[LSTMState, tf.Tensor]:
    embeddings, real = inputs
    updated = lstm_update(gates(tf.concat([embeddings, state.hidden], -1)), state.cell)
    kept = tf.nest.map_structure(lambda new, old: tf.where(real, new, old), updated, state)
    return kept, kept.hidden
