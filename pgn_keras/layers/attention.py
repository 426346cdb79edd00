"""Additive attention over the source. Equation numbers are those of Nie et al."""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.kernels.additive import additive_scores
from pgn_keras.kernels.products import matmul
from pgn_keras.kernels.recurrence import scan
from pgn_keras.kernels.tensors import LOG_ZERO, batch_major, time_major
from pgn_keras.layers.base import Dense, Layer, Shape, or_all_real, reach, serializable


class Memory(NamedTuple):
    """A sequence to attend over, with all that is the same for every query."""

    values: tf.Tensor  # [B, I, D]: h_i
    keys: tf.Tensor  # [B, I, A]: W_h h_i
    real: tf.Tensor  # [B, 1, I]: False on padding


class Attended(NamedTuple):
    context: tf.Tensor  # [B, N, D]
    weights: tf.Tensor  # [B, N, I]
    scores: tf.Tensor  # [B, N, I]: the weights before their softmax


@serializable
class AdditiveAttention(Layer):
    """Bahdanau's attention, Eq. 1-3, or with See's coverage, Eq. 9.

    Maps queries [B, N, Q], a memory [B, I, D] and any coverage [B, N, I] to `(context, weights,
    scores)`. For another kind of attention, override `score`.

    >>> query, memory = tf.ones([2, 1, 4]), tf.ones([2, 5, 6])
    >>> context, weights, _ = AdditiveAttention(8)(query, memory)
    >>> tuple(context.shape), tuple(weights.shape)
    ((2, 1, 6), (2, 1, 5))

    Args:
        units: A, the width of the tanh. By default that of the memory.
        use_coverage: Whether the scores read the sum of earlier attention.
    """

    def __init__(
        self, units: int | None = None, use_coverage: bool = False, **options: Any
    ) -> None:
        super().__init__(**options)
        self.units, self.use_coverage = units, use_coverage

    def build(self, query_shape: Shape, memory_shape: Shape) -> None:
        units = self.units or memory_shape[-1]
        self.key = Dense(units, use_bias=False, **self.part("key")).built_for(memory_shape[-1])
        self.query = Dense(units, **self.part("query")).built_for(query_shape[-1])
        self.vector = self.add_weight(name="vector", shape=(units,))
        if self.use_coverage:
            self.coverage_vector = self.add_weight(name="coverage_vector", shape=(1, units))

    def call(
        self,
        query: tf.Tensor,
        memory: tf.Tensor,
        coverage: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> Attended:
        return self.attend(query, self.remember(memory, memory_mask), coverage)

    def remember(self, sequence: tf.Tensor, mask: tf.Tensor | None = None) -> Memory:
        """Projects a sequence once, for any number of calls of `attend`."""
        return Memory(sequence, self.key(sequence), or_all_real(mask, sequence)[:, None])

    def attend(
        self, query: tf.Tensor, memory: Memory, coverage: tf.Tensor | None = None
    ) -> Attended:
        scores = tf.where(
            memory.real, self.score(self.query(query), memory.keys, coverage), LOG_ZERO
        )
        weights = tf.nn.softmax(scores)  # Eq. 2
        context = matmul(weights, memory.values, dtype=self.compute_dtype)  # Eq. 3
        return Attended(context, weights, scores)

    def score(self, query: tf.Tensor, keys: tf.Tensor, coverage: tf.Tensor | None) -> tf.Tensor:
        """v . tanh(W_h h_i + W_s s + w_c c_i), from W_s s [B, N, A] and W_h h [B, I, A]."""
        covered = []
        if self.use_coverage and coverage is not None:
            covered = [coverage, tf.squeeze(self.coverage_vector, 0)]
        return additive_scores(keys, query, tf.convert_to_tensor(self.vector), *covered)

    def score_in_turn(
        self,
        queries: tf.Tensor,
        memory: Memory,
        steps: tf.Tensor,
        coverage: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """The masked scores of the first `steps` queries, without ever holding [B, T, I, A]."""

        def step(keys: tf.Tensor, state: tuple[()], now: Any) -> tuple[tuple[()], tf.Tensor]:
            return state, self.score(now[0], keys, now[1] if len(now) > 1 else None)

        inputs = [time_major(x) for x in (self.query(queries), coverage) if x is not None]
        scores = batch_major(scan(step, self, memory.keys, (), inputs, steps)[1])
        return tf.where(memory.real, scores, LOG_ZERO)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "use_coverage": self.use_coverage}


@serializable
class MultiHopCopy(AdditiveAttention):
    """Eq. 18: a second attention over the source, whose query has seen the first one's context.

    Maps the queries [context; cell; hidden; s*] of all steps, [B, T, Q], a memory [B, I, D] and any
    coverage [B, T, I] to the scores [B, T, I] that `CopyDistribution` copies by.

    >>> tuple(MultiHopCopy()(tf.ones([2, 3, 4]), tf.ones([2, 5, 6])).shape)
    (2, 3, 5)
    """

    def call(  # type: ignore[override]
        self,
        query: tf.Tensor,
        memory: tf.Tensor,
        coverage: tf.Tensor | None = None,
        query_mask: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        steps = tf.reduce_max(reach(or_all_real(query_mask, query)))
        return self.score_in_turn(query, self.remember(memory, memory_mask), steps, coverage)
