"""The recurrence of See et al.'s decoder, which the sequence reconstructor uses too."""

from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from pgn_keras.kernels.recurrence import scan
from pgn_keras.kernels.tensors import LOG_ZERO, batch_major, dims, time_major
from pgn_keras.layers.attention import AdditiveAttention, Memory
from pgn_keras.layers.base import Dense, Layer, Shape, joined, or_all_real, reach, serializable
from pgn_keras.layers.lstm import LSTMState, lstm_gates, lstm_step


class DecoderState(NamedTuple):
    lstm: LSTMState  # [B, N, H] each
    context: tf.Tensor  # [B, N, D]
    coverage: tf.Tensor  # [B, N, I]: the sum of attention so far


class DecoderOutput(NamedTuple):
    hidden: tf.Tensor  # [B, N, H]
    cell: tf.Tensor  # [B, N, H]
    context: tf.Tensor  # [B, N, D]
    inputs: tf.Tensor  # [B, N, E]: x_t, which is e_y of You et al. Eq. 10
    scores: tf.Tensor  # [B, N, I]: attention before the softmax
    coverage: tf.Tensor  # [B, N, I]: the sum of attention before this step


@serializable
class AttentionDecoder(Layer):
    """An LSTM that reads its previous context and attends over a memory. You et al. Eq. 1-4.

    Maps the previous words' embeddings [B, T, E], a memory [B, I, D] and any first
    `(cell, hidden)`, each [B, H], to a `DecoderOutput` of all steps. For another recurrence,
    override `step`.

    >>> outputs = AttentionDecoder(8, use_coverage=True)(tf.ones([2, 3, 4]), tf.ones([2, 5, 6]))
    >>> tuple(outputs.hidden.shape), tuple(outputs.context.shape), tuple(outputs.scores.shape)
    ((2, 3, 8), (2, 3, 6), (2, 3, 5))

    Args:
        units: H.
        use_coverage: Whether the default attention reads the coverage.
        attention: An `AdditiveAttention` of your own, in place of the default.
        init_range: The initial LSTM kernel is uniform within this range.
    """

    def __init__(
        self,
        units: int,
        use_coverage: bool = False,
        attention: AdditiveAttention | None = None,
        init_range: float = 0.02,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.units, self.use_coverage, self.init_range = units, use_coverage, init_range
        self.has_own_attention = attention is not None
        self.gates = lstm_gates(units, init_range, **self.part("gates"))
        self.attention = attention or AdditiveAttention(
            None, use_coverage, **self.part("attention")
        )

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        width = inputs_shape[-1]
        self.combine = Dense(width, **self.part("combine")).built_for(width + memory_shape[-1])
        self.gates.built_for(width + self.units)
        if not self.attention.built:
            self.attention.build((None, None, 2 * self.units), memory_shape)

    def call(
        self,
        inputs: tf.Tensor,
        memory: tf.Tensor,
        initial_state: LSTMState | None = None,
        inputs_mask: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> DecoderOutput:
        remembered, state = self.start(memory, memory_mask, initial_state)
        mask = or_all_real(inputs_mask, inputs)

        def step(memory: Memory, state: DecoderState, now: Any) -> tuple[DecoderState, Any]:
            embeddings, real = now
            updated, output = self.step(memory, state, embeddings)
            return tf.nest.map_structure(lambda a, b: tf.where(real, a, b), updated, state), output

        sequences = (time_major(inputs), time_major(mask[..., None]))
        _, stacked = scan(step, self, remembered, state, sequences, tf.reduce_max(reach(mask)))
        outputs = tf.nest.map_structure(batch_major, stacked)
        return outputs._replace(scores=tf.where(remembered.real, outputs.scores, LOG_ZERO))

    def start(
        self, sequence: tf.Tensor, mask: tf.Tensor | None, first: LSTMState | None
    ) -> tuple[Memory, DecoderState]:
        """The memory for `step`, and the first state, with zero context and coverage."""
        memory = self.attention.remember(sequence, mask)
        first = first or LSTMState(*[tf.zeros([dims(sequence)[0], self.units])] * 2)
        context, coverage = tf.zeros_like(sequence[:, :1]), tf.zeros_like(memory.real, tf.float32)
        return memory, DecoderState(LSTMState(*(x[:, None] for x in first)), context, coverage)

    def step(
        self, memory: Memory, state: DecoderState, embeddings: tf.Tensor
    ) -> tuple[DecoderState, DecoderOutput]:
        """Reads the previous words' embeddings, [B, N, E]."""
        inputs = self.combine(joined(embeddings, state.context))  # Eq. 10
        lstm = lstm_step(self.gates, inputs, state.lstm)  # Eq. 1
        updated, scores = self.attend(memory, lstm, state.coverage)
        return updated, DecoderOutput(
            lstm.hidden, lstm.cell, updated.context, inputs, scores, state.coverage
        )

    def attend(
        self, memory: Memory, lstm: LSTMState, coverage: tf.Tensor
    ) -> tuple[DecoderState, tf.Tensor]:
        """Eq. 2-4, queried by [cell; hidden]. Returns the new state and the scores."""
        context, weights, scores = self.attention.attend(joined(*lstm), memory, coverage)
        return DecoderState(lstm, context, coverage + weights), scores

    def compute_mask(self, inputs: tf.Tensor, mask: tf.Tensor | None) -> DecoderOutput:
        return DecoderOutput(*[mask] * len(DecoderOutput._fields))

    def get_config(self) -> dict[str, Any]:
        own = self.attention if self.has_own_attention else None
        return super().get_config() | {
            "units": self.units,
            "use_coverage": self.use_coverage,
            "attention": keras.saving.serialize_keras_object(own),
            "init_range": self.init_range,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        attention = keras.saving.deserialize_keras_object(config["attention"])
        return cls(**config | {"attention": attention})
