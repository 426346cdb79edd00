"""See et al.'s pointer-generator as her code computes it, with Nie et al.'s two additions."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.config import Config
from pgn_keras.layers.attention import (
    AdditiveAttention,
    DecoderAttention,
    Keys,
    additive_scores,
    attend_to_history,
    score_in_turn,
)
from pgn_keras.layers.attention_decoder import (
    AttentionDecoder,
    DecoderMemory,
    DecoderOutput,
    DecoderState,
    attend,
    decoder_step,
    teacher_force,
)
from pgn_keras.layers.generator import Copying, Generator, SourceWords, source_words
from pgn_keras.layers.linear import Linear, Product
from pgn_keras.layers.lstm import LSTMState
from pgn_keras.losses import Loss, token_mean
from pgn_keras.models.interface import (
    Candidates,
    Output,
    SearchState,
    Trace,
    for_each_hypothesis,
)
from pgn_keras.models.recurrent import RecurrentModel, alignment, small_normal


class Memory(NamedTuple):
    decoder: DecoderMemory
    source: SourceWords
    second_hop: Keys | None
    projection: Product


class PointerGenerator(RecurrentModel):
    """Equation numbers are those of Nie et al., who restate See's."""

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        assets: Mapping[str, str],
        idf: IdfTables | None,
    ) -> None:
        super().__init__(config, vocabulary, assets, idf, small_normal(config))
        emb, hidden = config.emb_dim, config.hidden_dim
        summary = hidden if config.decoder_attention else 0  # The width of s*_t.

        def reduction(name: str) -> Linear:
            initializers = {
                "initializer": small_normal(config),
                "bias_initializer": small_normal(config),
            }
            return Linear(name, 2 * hidden, hidden, use_bias=True, **initializers)

        self.reduce_cell, self.reduce_hidden = reduction("reduce_cell"), reduction("reduce_hidden")
        self.decoder = AttentionDecoder(
            "decoder", emb, hidden, 2 * hidden, config.rand_unif_init_mag, config.coverage
        )
        self.decoder_attention = self.gate = self.second_hop = None
        if config.decoder_attention:
            self.decoder_attention = DecoderAttention("decoder_attention", hidden)
        if config.pointer_gen:
            self.gate = Linear("gate", 4 * hidden + emb + summary, 1)
        if config.multi_hop:
            self.second_hop = AdditiveAttention(
                "second_hop", 2 * hidden, 4 * hidden + summary, 2 * hidden, config.coverage
            )
        feature_dim = emb if config.tie_embeddings else hidden
        self.readout = Linear("readout", 3 * hidden + summary, feature_dim)
        self.generator = Generator(
            "generator",
            feature_dim,
            self.codec.size,
            self.codec.unk_id,
            initializer=small_normal(config),
            tied=self.embedding if config.tie_embeddings else None,
        )

    def call(self, batch: Batch, training: bool = False) -> Output:
        lengths, hints, salience_losses = batch.target_lengths, None, {}
        if self.selector is not None:
            batch, hints, salience_losses = self.selector(batch, training=training)
        source_embeddings, previous_words = self.embed_pair(batch)
        memory, state = self._encode(
            self.dropout(source_embeddings, training=training),
            batch.source_ids,
            batch.source_lengths,
            hints,
        )
        previous_words = self.dropout(previous_words, training=training)
        outputs = teacher_force(memory.decoder, state, previous_words, lengths)
        summary = []
        if self.decoder_attention is not None:
            summary = [self.decoder_attention(outputs.lstm.hidden, lengths)]

        def score(keys: Keys, queries: tf.Tensor, coverage: tf.Tensor) -> tf.Tensor:
            return score_in_turn(keys, queries, tf.reduce_max(lengths), coverage)

        features, copying = self._read_out(memory, outputs, summary, score)
        loss, predicted_ids = self.generator.loss(
            self.dropout(features, training=training),
            batch.target_ids,
            lengths,
            copying,
            training=training,
            smoothing=self.config.label_smoothing,
        )
        looked = alignment(outputs.scores, copying)
        losses = {"loss": loss, **salience_losses}
        if self.config.coverage:
            repeated = tf.reduce_sum(tf.minimum(looked.attention, outputs.coverage), -1)  # Eq. 10
            losses["coverage_loss"] = Loss.of(token_mean(repeated, lengths)).weighted(
                self.config.cov_loss_wt
            )
        trace = Trace(
            source_ids=batch.source_ids,
            source_lengths=batch.source_lengths,
            source_embeddings=source_embeddings,
            summary_lengths=lengths,
            summary_embeddings=outputs.inputs,
            decoder_states=outputs.lstm.hidden,
            predicted_ids=predicted_ids,
        )
        return Output(losses, trace, looked)

    def start(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        beam_size: int,
        max_steps: int,
        hints: tf.Tensor | None = None,
    ) -> tuple[Memory, SearchState]:
        memory, state = self._encode(self.embedding(ids), ids, lengths, hints)
        if self.config.attend_first:
            state, _ = attend(memory.decoder, state.lstm, state.coverage)
        history: tuple[tf.Tensor, ...] = ()
        if self.decoder_attention is not None:
            history = self.decoder_attention.empty_history(tf.shape(ids)[0], 1, max_steps)
        return memory, SearchState(for_each_hypothesis((state, history), beam_size))

    def step(
        self, memory: Memory, state: SearchState, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, SearchState]:
        decoder_state, history = state.per_hypothesis
        decoder_state, outputs = decoder_step(memory.decoder, decoder_state, self.embedding(tokens))
        summary = []
        if self.decoder_attention is not None:
            weights = self.decoder_attention.step_weights()
            attended, history = attend_to_history(weights, history, outputs.lstm.hidden, time)
            summary = [attended]
        features, copying = self._read_out(memory, outputs, summary, additive_scores)
        log_probs, ids = self.generator.best_words(memory.projection, features, copying, count)
        candidates = Candidates(log_probs, ids, alignment(outputs.scores, copying))
        return candidates, SearchState((decoder_state, history))

    def _encode(
        self, embeddings: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, hints: tf.Tensor | None
    ) -> tuple[Memory, DecoderState]:
        id_limit = self.codec.size
        if hints is not None:
            embeddings += hints
            id_limit += self.config.max_enc_steps  # An excerpt keeps the ids of its whole source.
        states, last = self.encoder(embeddings, lengths)
        first = LSTMState(
            tf.nn.relu(self.reduce_cell(last.cell)), tf.nn.relu(self.reduce_hidden(last.hidden))
        )
        decoder_memory, state = self.decoder.start(states, lengths, first)
        memory = Memory(
            decoder_memory,
            source_words(ids, lengths, id_limit),
            None if self.second_hop is None else self.second_hop.keys(states, lengths),
            self.generator.projection(),
        )
        return memory, state

    def _read_out(
        self,
        memory: Memory,
        outputs: DecoderOutput,
        summary: list[tf.Tensor],
        score: Callable[[Keys, tf.Tensor, tf.Tensor], tf.Tensor],
    ) -> tuple[tf.Tensor, Copying | None]:
        """All that follows the recurrence. `summary` is [s*_t], or empty without that mechanism."""
        features = self.readout(outputs.lstm.hidden, outputs.context, *summary)  # Eq. 16
        if self.gate is None:
            return features, None
        gate_logits = self.gate(outputs.context, *outputs.lstm, outputs.inputs, *summary)  # Eq. 17
        scores = outputs.scores
        if self.second_hop is not None and memory.second_hop is not None:  # Eq. 18
            queries = self.second_hop.query(outputs.context, *outputs.lstm, *summary)
            scores = score(memory.second_hop, queries, outputs.coverage)
        return features, Copying(memory.source, gate_logits[..., 0], scores)
