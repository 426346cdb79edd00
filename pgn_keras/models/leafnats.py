"""The LeafNATS variant of the pointer-generator (Shi et al. 2019), with padding masked."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from pgn_keras.kernels.products import Product
from pgn_keras.kernels.recurrence import scan
from pgn_keras.kernels.tensors import LOG_ZERO, batch_major, dims, time_major
from pgn_keras.layers.attention import AdditiveAttention, Memory
from pgn_keras.layers.base import Dense, Layer, Shape, joined, mask_of, serializable
from pgn_keras.layers.copy_distribution import CopyDistribution, Copying, SourceWords
from pgn_keras.layers.loss_term import Trace
from pgn_keras.layers.lstm import LSTMState, lstm_gates, lstm_step
from pgn_keras.layers.self_attention import DecoderSelfAttention, History
from pgn_keras.models.objective import Output
from pgn_keras.models.recurrent import RecurrentModel, alignment
from pgn_keras.models.search_step import Candidates, SearchState, for_each_hypothesis
from pgn_keras.models.summary_embedder import SummaryEmbedder


class Encoded(NamedTuple):
    memory: Memory
    source: SourceWords
    projection: Product


class State(NamedTuple):
    lstm: LSTMState
    output: tf.Tensor  # [B, N, H]: o, which the next step reads
    history: History


class StepOutput(NamedTuple):
    hidden: tf.Tensor  # [B, N, H]
    context: tf.Tensor  # [B, N, 2H]
    decoder_context: tf.Tensor  # [B, N, H]
    output: tf.Tensor  # [B, N, H]
    scores: tf.Tensor  # [B, N, I]


class _Cell(Layer):
    def __init__(self, units: int, init_range: float, **options: Any) -> None:
        super().__init__(**options)
        self.units = units
        self.gates = lstm_gates(units, init_range, **self.part("gates"))
        self.attention = AdditiveAttention(units, **self.part("attention"))
        self.self_attention = DecoderSelfAttention(
            name="decoder_attention", dtype=self.dtype_policy
        )
        self.combine = Dense(units, **self.part("output"))

    def build(self, embeddings_shape: Shape) -> None:
        units = self.units
        self.gates.built_for(embeddings_shape[-1] + 2 * units)
        self.attention.build((None, None, units), (None, None, 2 * units))
        self.self_attention.build((None, None, units))
        self.combine.built_for(4 * units)

    def step(
        self, memory: Memory, state: State, now: tuple[tf.Tensor, tf.Tensor]
    ) -> tuple[State, StepOutput]:
        embeddings, time = now
        lstm = lstm_step(self.gates, joined(embeddings, state.output), state.lstm)
        context, _, scores = self.attention.attend(lstm.hidden, memory)
        decoder_context, history = self.self_attention.step(state.history, lstm.hidden, time)
        output = self.combine(joined(context, decoder_context, lstm.hidden))
        outputs = StepOutput(lstm.hidden, context, decoder_context, output, scores)
        return State(lstm, output, history), outputs


@serializable
class LeafNats(RecurrentModel):
    architecture = "leafnats"

    def make_layers(self) -> None:
        config = self.config
        emb, hidden = config.emb_dim, config.hidden_dim
        self.make_encoder(keras.initializers.RandomUniform(-1, 1))
        self.reduce_cell = self.dense("reduce_cell", 2 * hidden, hidden)
        self.reduce_hidden = self.dense("reduce_hidden", 2 * hidden, hidden)
        self.cell = _Cell(hidden, config.rand_unif_init_mag, **self.part("decoder"))
        self.cell.build((None, None, emb))
        self.readout = self.dense("readout", hidden, emb, use_bias=False)
        self.gate = self.dense("gate", emb + 4 * hidden, 1) if config.pointer_gen else None
        self.generator = CopyDistribution(
            self.codec.size, self.codec.unk_id, tied=self.embedding, **self.part("generator")
        )
        self.generator.build((None, None, emb))
        self.summary_embedder = SummaryEmbedder(config, emb, 2 * hidden)

    def teacher_force(self, batch: Batch, training: bool) -> Output:
        steps = batch.target_ids.shape[1]
        source_mask = mask_of(batch.source_ids, batch.source_lengths)
        mask = mask_of(batch.target_ids, batch.target_lengths)
        source, previous_words = self.embed_pair(batch)
        encoded, state = self._encode(
            self.dropout(source, training=training), batch.source_ids, source_mask, steps
        )
        inputs = (time_major(self.dropout(previous_words, training=training)), tf.range(steps))
        longest = tf.reduce_max(batch.target_lengths)
        _, stacked = scan(
            self.cell.step, self.cell, encoded.memory, state, inputs, longest, ["history"]
        )
        outputs = tf.nest.map_structure(batch_major, stacked)
        outputs = outputs._replace(scores=tf.where(encoded.memory.real, outputs.scores, LOG_ZERO))
        copying = self._copying(encoded, previous_words, outputs)
        loss, token_losses, predicted_ids = self.generator.loss(
            self.readout(self.dropout(outputs.output, training=training)),
            batch.target_ids,
            mask,
            copying,
            training=training,
            smoothing=self.config.label_smoothing,
        )
        trace = Trace(
            source_ids=batch.source_ids,
            source_mask=source_mask,
            source_embeddings=source,
            summary_ids=batch.target_ids,
            summary_mask=mask,
            summary_embeddings=self.summary_embedder(previous_words, outputs.context),
            decoder_states=outputs.hidden,
            token_losses=token_losses,
            predicted_ids=predicted_ids,
            **alignment(outputs.scores, copying)._asdict(),
        )
        return Output({"loss": loss}, trace)

    def start(
        self, ids: tf.Tensor, lengths: tf.Tensor, beam_size: int, max_steps: int
    ) -> tuple[Encoded, SearchState]:
        encoded, state = self._encode(self.embed(ids), ids, mask_of(ids, lengths), max_steps)
        return encoded, SearchState(for_each_hypothesis(state, beam_size))

    def step(
        self, memory: Encoded, state: SearchState, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, SearchState]:
        embeddings = self.embed(tokens)
        updated, outputs = self.cell.step(memory.memory, state.per_hypothesis, (embeddings, time))
        copying = self._copying(memory, embeddings, outputs)
        features = self.readout(outputs.output)
        log_probs, ids = self.generator.best_words(memory.projection, features, copying, count)
        return Candidates(log_probs, ids, alignment(outputs.scores, copying)), SearchState(updated)

    def _encode(
        self, embeddings: tf.Tensor, ids: tf.Tensor, mask: tf.Tensor, max_steps: int
    ) -> tuple[Encoded, State]:
        states, last = self.encoder(embeddings, mask=mask)
        first = LSTMState(
            tf.tanh(self.reduce_cell(last.cell))[:, None],
            tf.tanh(self.reduce_hidden(last.hidden))[:, None],
        )
        encoded = Encoded(
            self.cell.attention.remember(states, mask),
            self.generator.source_words(ids, mask),
            self.generator.projection(),
        )
        history = self.cell.self_attention.empty_history(dims(ids)[0], max_steps)
        return encoded, State(first, tf.zeros_like(first.hidden), history)

    def _copying(
        self, encoded: Encoded, embeddings: tf.Tensor, outputs: StepOutput
    ) -> Copying | None:
        if self.gate is None:
            return None
        seen = joined(embeddings, outputs.hidden, outputs.context, outputs.decoder_context)
        return Copying(encoded.source, self.gate(seen)[..., 0], outputs.scores)
