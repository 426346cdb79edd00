"""The LeafNATS variant of the pointer-generator (Shi et al. 2019), with padding masked."""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.config import Config
from pgn_keras.layers.attention import (
    AdditiveAttention,
    DecoderAttention,
    History,
    HistoryWeights,
    Keys,
    additive_scores,
    attend_to_history,
)
from pgn_keras.layers.generator import Copying, Generator, SourceWords, source_words
from pgn_keras.layers.linear import LOG_ZERO, Linear, Product
from pgn_keras.layers.lstm import LSTMState, lstm_gates, lstm_update
from pgn_keras.layers.recurrence import batch_major, scan, time_major
from pgn_keras.models.interface import Candidates, Output, SearchState, Trace, for_each_hypothesis
from pgn_keras.models.recurrent import RecurrentModel, alignment
from pgn_keras.models.summary_embedder import SummaryEmbedder


class StepMemory(NamedTuple):
    gates: Product
    query: Product
    keys: Keys
    values: Product
    history: HistoryWeights
    combine: Product


class Memory(NamedTuple):
    step: StepMemory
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


def _step(
    memory: StepMemory, state: State, inputs: tuple[tf.Tensor, tf.Tensor]
) -> tuple[State, StepOutput]:
    embeddings, time = inputs
    gates = memory.gates(tf.concat([embeddings, state.output, state.lstm.hidden], -1))
    lstm = lstm_update(gates, state.lstm.cell)
    scores = additive_scores(memory.keys, memory.query(lstm.hidden))
    context = memory.values(tf.nn.softmax(scores))
    decoder_context, history = attend_to_history(memory.history, state.history, lstm.hidden, time)
    output = memory.combine(tf.concat([context, decoder_context, lstm.hidden], -1))
    return State(lstm, output, history), StepOutput(
        lstm.hidden, context, decoder_context, output, scores
    )


class LeafNats(RecurrentModel):
    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        assets: Mapping[str, str],
        idf: IdfTables | None,
    ) -> None:
        super().__init__(config, vocabulary, assets, idf, keras.initializers.RandomUniform(-1, 1))
        emb, hidden = config.emb_dim, config.hidden_dim
        self.reduce_cell = Linear("reduce_cell", 2 * hidden, hidden)
        self.reduce_hidden = Linear("reduce_hidden", 2 * hidden, hidden)
        self.gates = lstm_gates("decoder.gates", emb + hidden, hidden, config.rand_unif_init_mag)
        self.attention = AdditiveAttention("decoder.attention", 2 * hidden, hidden, hidden)
        self.decoder_attention = DecoderAttention("decoder_attention", hidden)
        self.combine = Linear("decoder.output", 4 * hidden, hidden)
        self.readout = Linear("readout", hidden, emb, use_bias=False)
        self.gate = Linear("gate", emb + 4 * hidden, 1) if config.pointer_gen else None
        self.generator = Generator(
            "generator", emb, self.codec.size, self.codec.unk_id, tied=self.embedding
        )
        self.summary_embedder = SummaryEmbedder(config, emb, 2 * hidden)

    def call(self, batch: Batch, training: bool = False) -> Output:
        steps = batch.target_ids.shape[1]
        source_embeddings, previous_words = self.embed_pair(batch)
        memory, state = self._encode(
            self.dropout(source_embeddings, training=training),
            batch.source_ids,
            batch.source_lengths,
            steps,
        )
        inputs = (time_major(self.dropout(previous_words, training=training)), tf.range(steps))
        _, stacked = scan(
            _step, memory.step, state, inputs, tf.reduce_max(batch.target_lengths), ["history"]
        )
        outputs = tf.nest.map_structure(batch_major, stacked)
        outputs = outputs._replace(scores=tf.where(memory.step.keys.real, outputs.scores, LOG_ZERO))
        copying = self._copying(memory, previous_words, outputs)
        loss, predicted_ids = self.generator.loss(
            self.readout(self.dropout(outputs.output, training=training)),
            batch.target_ids,
            batch.target_lengths,
            copying,
            training=training,
            smoothing=self.config.label_smoothing,
        )
        trace = Trace(
            source_ids=batch.source_ids,
            source_lengths=batch.source_lengths,
            source_embeddings=source_embeddings,
            summary_lengths=batch.target_lengths,
            summary_embeddings=self.summary_embedder(previous_words, outputs.context),
            decoder_states=outputs.hidden,
            predicted_ids=predicted_ids,
        )
        return Output({"loss": loss}, trace, alignment(outputs.scores, copying))

    def start(
        self, ids: tf.Tensor, lengths: tf.Tensor, beam_size: int, max_steps: int
    ) -> tuple[Memory, SearchState]:
        memory, state = self._encode(self.embedding(ids), ids, lengths, max_steps)
        return memory, SearchState(for_each_hypothesis(state, beam_size))

    def step(
        self, memory: Memory, state: SearchState, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, SearchState]:
        embeddings = self.embedding(tokens)
        next_state, outputs = _step(memory.step, state.per_hypothesis, (embeddings, time))
        copying = self._copying(memory, embeddings, outputs)
        features = self.readout(outputs.output)
        log_probs, ids = self.generator.best_words(memory.projection, features, copying, count)
        return Candidates(log_probs, ids, alignment(outputs.scores, copying)), SearchState(
            next_state
        )

    def _encode(
        self, embeddings: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, max_steps: int
    ) -> tuple[Memory, State]:
        states, last = self.encoder(embeddings, lengths)
        first = LSTMState(
            tf.tanh(self.reduce_cell(last.cell)), tf.tanh(self.reduce_hidden(last.hidden))
        )
        step_memory = StepMemory(
            self.gates.product(),
            self.attention.query.product(),
            self.attention.keys(states, lengths),
            Product(self.narrowed(states)),
            self.decoder_attention.step_weights(),
            self.combine.product(),
        )
        source = source_words(ids, lengths, self.codec.size)
        history = self.decoder_attention.empty_history(tf.shape(ids)[0], 1, max_steps)
        state = State(first, tf.zeros_like(first.hidden), history)
        return Memory(step_memory, source, self.generator.projection()), state

    def _copying(
        self, memory: Memory, embeddings: tf.Tensor, outputs: StepOutput
    ) -> Copying | None:
        if self.gate is None:
            return None
        gate_logits = self.gate(
            embeddings, outputs.hidden, outputs.context, outputs.decoder_context
        )
        return Copying(memory.source, gate_logits[..., 0], outputs.scores)
