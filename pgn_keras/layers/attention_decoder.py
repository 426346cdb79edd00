"""The recurrence of See et al.'s decoder, which the sequence reconstructor uses too."""

from typing import NamedTuple

import tensorflow as tf

from pgn_keras.layers.attention import AdditiveAttention, Keys, additive_scores
from pgn_keras.layers.linear import LOG_ZERO, Block, Linear, Product
from pgn_keras.layers.lstm import LSTMState, lstm_gates, lstm_update
from pgn_keras.layers.recurrence import batch_major, scan, time_major


class DecoderMemory(NamedTuple):
    """The weights and the encoded sequence: all that is the same on every step."""

    combine: Product
    gates: Product
    query: Product
    keys: Keys
    values: Product  # attention [B, N, I] -> context [B, N, D]


class DecoderState(NamedTuple):
    lstm: LSTMState
    context: tf.Tensor  # [B, N, D]
    coverage: tf.Tensor  # [B, N, I]: the sum of attention so far


class DecoderOutput(NamedTuple):
    inputs: tf.Tensor  # [B, N, E]: x_t, which is e_y of You et al. Eq. 10
    lstm: LSTMState
    context: tf.Tensor  # [B, N, D]
    scores: tf.Tensor  # [B, N, I]: attention before the softmax
    coverage: tf.Tensor  # [B, N, I]: the sum of attention before this step


class AttentionDecoder(Block):
    """An LSTM that reads its previous context and attends over a memory of width D."""

    def __init__(
        self,
        name: str,
        emb_dim: int,
        hidden_dim: int,
        memory_dim: int,
        init_range: float,
        coverage: bool = False,
    ) -> None:
        super().__init__(name)
        self.memory_dim = memory_dim
        self.combine = Linear(f"{name}.combine", emb_dim + memory_dim, emb_dim)
        self.gates = lstm_gates(f"{name}.gates", emb_dim, hidden_dim, init_range)
        self.attention = AdditiveAttention(
            f"{name}.attention", memory_dim, 2 * hidden_dim, memory_dim, coverage
        )

    def start(
        self, sequence: tf.Tensor, lengths: tf.Tensor, lstm: LSTMState
    ) -> tuple[DecoderMemory, DecoderState]:
        """[B, I, D], [B] and the first state -> the memory, and zero context and coverage."""
        memory = DecoderMemory(
            self.combine.product(),
            self.gates.product(),
            self.attention.query.product(),
            self.attention.keys(sequence, lengths),
            Product(self.narrowed(sequence)),
        )
        context, coverage = (
            tf.zeros_like(sequence[:, :1]),
            tf.zeros_like(memory.keys.real, tf.float32),
        )
        return memory, DecoderState(lstm, context, coverage)


def attend(
    memory: DecoderMemory, lstm: LSTMState, coverage: tf.Tensor
) -> tuple[DecoderState, tf.Tensor]:
    """You et al. Eq. 2-4, queried by [cell; hidden]. Returns the new state and the scores."""
    scores = additive_scores(memory.keys, memory.query(tf.concat(lstm, -1)), coverage)
    attention = tf.nn.softmax(scores)
    return DecoderState(lstm, memory.values(attention), coverage + attention), scores


def decoder_step(
    memory: DecoderMemory, state: DecoderState, embeddings: tf.Tensor
) -> tuple[DecoderState, DecoderOutput]:
    """Reads the previous words' embeddings, [B, N, E]."""
    inputs = memory.combine(tf.concat([embeddings, state.context], -1))
    lstm = lstm_update(memory.gates(tf.concat([inputs, state.lstm.hidden], -1)), state.lstm.cell)
    next_state, scores = attend(memory, lstm, state.coverage)
    return next_state, DecoderOutput(inputs, lstm, next_state.context, scores, state.coverage)


def teacher_force(
    memory: DecoderMemory, state: DecoderState, embeddings: tf.Tensor, lengths: tf.Tensor
) -> DecoderOutput:
    """`decoder_step` over [B, T, E], as far as the longest of `lengths`."""
    _, stacked = scan(decoder_step, memory, state, time_major(embeddings), tf.reduce_max(lengths))
    outputs = tf.nest.map_structure(batch_major, stacked)
    return outputs._replace(scores=tf.where(memory.keys.real, outputs.scores, LOG_ZERO))
