"""Additive attention, over the source and over the decoder's own earlier states."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.layers.linear import LOG_ZERO, Block, Linear, Product, dims, matmul
from pgn_keras.layers.recurrence import batch_major, scan, time_major


class Keys(NamedTuple):
    """All that scoring a query against one sequence needs."""

    keys: tf.Tensor  # [B, I, A]: W_h h_i
    real: tf.Tensor  # [B, 1, I]: False on padding
    vector: tf.Tensor  # [A]: v
    coverage_vector: tf.Tensor | None  # [A]: w_c


def additive_scores(keys: Keys, query: tf.Tensor, coverage: tf.Tensor | None = None) -> tf.Tensor:
    """v . tanh(key_i + query + w_c coverage_i), Nie et al. Eq. 9: [B, N, A] -> [B, N, I]."""
    covered = () if keys.coverage_vector is None else (coverage, keys.coverage_vector)
    if query.shape[1] == 1:
        scores = _score_one_query(keys.keys, query, keys.vector, *covered)
    else:
        # Written as a sum, a beam's [B, N, I, A] tanh is consumed as it is made.
        features = keys.keys[:, None] + query[:, :, None]
        if covered:
            features += tf.expand_dims(coverage, -1) * keys.coverage_vector
        scores = tf.reduce_sum(tf.tanh(features) * keys.vector, -1)
    return tf.where(keys.real, scores, LOG_ZERO)


@tf.custom_gradient
def _score_one_query(
    keys: tf.Tensor, query: tf.Tensor, vector: tf.Tensor, *covered: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
    """Automatic differentiation writes out five more [B, I, A] tensors and sums each slowly.

    Here the backward pass has only the tanh and its slope, and every sum is a matrix product.
    """
    features = keys + query  # [B, I, A]
    if covered:
        coverage, coverage_vector = covered
        features += tf.linalg.matrix_transpose(coverage) * coverage_vector
    activations = tf.tanh(features)

    def dot_each_row(matrix: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.broadcast_to(row, dims(query)), matrix, transpose_b=True)  # [B, 1, I]

    def backward(upstream: tf.Tensor) -> list[tf.Tensor]:
        slope = 1 - tf.square(activations)
        d_keys = tf.linalg.matrix_transpose(upstream) * slope * vector
        d_vector = tf.reduce_sum(upstream @ activations, [0, 1])
        if not covered:
            return [d_keys, upstream @ slope * vector, d_vector]
        both = tf.concat([upstream, upstream * coverage], 1) @ slope * vector  # [B, 2, A]
        d_coverage = upstream * dot_each_row(slope, vector * coverage_vector)
        return [d_keys, both[:, :1], d_vector, d_coverage, tf.reduce_sum(both[:, 1], 0)]

    return dot_each_row(activations, vector), backward


def score_in_turn(
    keys: Keys, queries: tf.Tensor, steps: tf.Tensor, coverage: tf.Tensor | None = None
) -> tf.Tensor:
    """`additive_scores` of the first `steps` queries, without ever holding [B, T, I, A]."""

    def step(keys: Keys, state: tuple[()], inputs: Any) -> tuple[tuple[()], tf.Tensor]:
        return state, additive_scores(keys, *inputs)

    inputs = [time_major(x) for x in (queries, coverage) if x is not None]
    return tf.where(keys.real, batch_major(scan(step, keys, (), inputs, steps)[1]), LOG_ZERO)


class AdditiveAttention(Block):
    """The weights of Nie et al. Eq. 1, or with `coverage`, Eq. 9."""

    def __init__(
        self, name: str, memory_dim: int, query_dim: int, width: int, coverage: bool = False
    ) -> None:
        super().__init__(name)
        self.key = Linear(f"{name}.key", memory_dim, width, use_bias=False)
        self.query = Linear(f"{name}.query", query_dim, width)
        self.vector = self.weight("vector", (width,), "glorot_uniform")
        self.coverage_vector = (
            self.weight("coverage_vector", (1, width), "glorot_uniform") if coverage else None
        )

    def keys(self, memory: tf.Tensor, lengths: tf.Tensor) -> Keys:
        """[B, I, D], [B] -> what stays the same for every query."""
        return Keys(
            self.key(memory),
            tf.sequence_mask(lengths, tf.shape(memory)[1])[:, None],
            tf.convert_to_tensor(self.vector),
            None if self.coverage_vector is None else tf.squeeze(self.coverage_vector, 0),
        )


class History(NamedTuple):
    """The decoder's states so far, and their keys. Slots not yet written are zero."""

    states: tf.Tensor  # [B, N, T, H]
    keys: tf.Tensor  # [B, N, T, H]


class HistoryWeights(NamedTuple):
    key: Product
    query: Product
    vector: tf.Tensor  # [H]


class DecoderAttention(AdditiveAttention):
    """s*_t of Nie et al. Eq. 13-15: attention over states before t, and zero at the first step."""

    def __init__(self, name: str, hidden_dim: int) -> None:
        super().__init__(name, hidden_dim, hidden_dim, hidden_dim)
        self.hidden_dim = hidden_dim

    def call(self, states: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """All steps at once, where the result does not feed the recurrence: [B, T, H] -> same."""
        scores = score_in_turn(
            self.keys(states, lengths), self.query(states), tf.reduce_max(lengths)
        )
        time = tf.range(tf.shape(states)[1])
        return matmul(_softmax_over(scores, time[None] < time[:, None]), self.narrowed(states))

    def empty_history(self, batch_size: tf.Tensor, beam_size: int, max_steps: int) -> History:
        zeros = tf.zeros([batch_size, beam_size, max_steps, self.hidden_dim])
        return History(zeros, zeros)

    def step_weights(self) -> HistoryWeights:
        return HistoryWeights(
            self.key.product(), self.query.product(), tf.convert_to_tensor(self.vector)
        )


def attend_to_history(
    weights: HistoryWeights, history: History, hidden: tf.Tensor, time: tf.Tensor
) -> tuple[tf.Tensor, History]:
    """One step of `DecoderAttention`: [B, N, H] -> s*_t, and the history with `hidden` added."""
    slots = tf.range(tf.shape(history.states)[2])
    features = tf.tanh(history.keys + weights.query(hidden)[:, :, None])  # [B, N, T, H]
    attention = _softmax_over(tf.reduce_sum(features * weights.vector, -1), slots < time)
    summary = tf.reduce_sum(attention[..., None] * history.states, 2)
    here = tf.equal(slots, time)[:, None]
    return summary, History(
        tf.where(here, hidden[:, :, None], history.states),
        tf.where(here, weights.key(hidden)[:, :, None], history.keys),
    )


def _softmax_over(scores: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    """A softmax over the allowed positions, which is all zero where there are none."""
    return tf.where(allowed, tf.nn.softmax(tf.where(allowed, scores, LOG_ZERO)), 0.0)
