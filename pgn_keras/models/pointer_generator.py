"""See et al.'s pointer-generator as her code computes it, with Nie et al.'s two additions."""

from typing import NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from pgn_keras.kernels.products import Product
from pgn_keras.layers.attention import AdditiveAttention, Memory, MultiHopCopy
from pgn_keras.layers.attention_decoder import AttentionDecoder, DecoderOutput
from pgn_keras.layers.base import joined, mask_of, serializable, small_normal
from pgn_keras.layers.copy_distribution import CopyDistribution, Copying, SourceWords
from pgn_keras.layers.loss_term import Trace
from pgn_keras.layers.lstm import LSTMState
from pgn_keras.layers.self_attention import DecoderSelfAttention
from pgn_keras.models.objective import Output
from pgn_keras.models.recurrent import RecurrentModel, alignment
from pgn_keras.models.search_step import Candidates, SearchState, for_each_hypothesis


class Encoded(NamedTuple):
    """All that is the same on every step of a search."""

    memory: Memory
    second_hop: Memory | None
    source: SourceWords
    projection: Product


@serializable
class PointerGenerator(RecurrentModel):
    """Equation numbers are those of Nie et al., who restate See's.

    >>> from data_pipeline.vocabulary import Vocabulary
    >>> model = PointerGenerator(Vocabulary({"the": "9"}), hidden_dim=8, emb_dim=4, coverage=True)
    >>> batch = model.batcher.encode(tf.constant(["the ferry sails"]), tf.constant(["ferry"]))
    >>> list(model(batch).measures)
    ['loss', 'coverage_loss', 'p_gen']
    """

    architecture = "pgn"

    def make_attention(self) -> AdditiveAttention:
        """The attention over the source. A subclass may give its own."""
        return AdditiveAttention(
            use_coverage=self.config.coverage, **self.part("decoder.attention")
        )

    def make_layers(self) -> None:
        config = self.config
        emb, hidden, deviation = config.emb_dim, config.hidden_dim, config.trunc_norm_init_std
        summary = hidden if config.decoder_attention else 0  # The width of s*_t.
        source_shape = (None, None, 2 * hidden)

        self.make_encoder(keras.initializers.TruncatedNormal(stddev=deviation))
        self.reduce_cell = self.dense("reduce_cell", 2 * hidden, hidden, **small_normal(deviation))
        self.reduce_hidden = self.dense(
            "reduce_hidden", 2 * hidden, hidden, **small_normal(deviation)
        )
        self.decoder = AttentionDecoder(
            hidden,
            attention=self.make_attention(),
            init_range=config.rand_unif_init_mag,
            **self.part("decoder"),
        )
        self.decoder.build((None, None, emb), source_shape)
        self.decoder_attention = self.gate = self.second_hop = None
        if config.decoder_attention:
            self.decoder_attention = DecoderSelfAttention(**self.part("decoder_attention"))
            self.decoder_attention.build((None, None, hidden))
        if config.pointer_gen:
            self.gate = self.dense("gate", 4 * hidden + emb + summary, 1)
        if config.multi_hop:
            self.second_hop = MultiHopCopy(use_coverage=config.coverage, **self.part("second_hop"))
            self.second_hop.build((None, None, 4 * hidden + summary), source_shape)
        self.readout = self.dense(
            "readout", 3 * hidden + summary, emb if config.tie_embeddings else hidden
        )
        self.generator = CopyDistribution(
            self.codec.size,
            self.codec.unk_id,
            # An excerpt keeps the ids of its whole source.
            most_unknown=config.max_enc_steps if config.salience else 0,
            tied=self.embedding if config.tie_embeddings else None,
            **small_normal(deviation),
            **self.part("generator"),
        )
        self.generator.build((None, None, self.readout.units))

    def teacher_force(self, batch: Batch, training: bool) -> Output:
        hints, salience_losses = 0.0, {}
        if self.selector is not None:
            batch, hints, salience_losses = self.selector(batch, training=training)
        source_mask = mask_of(batch.source_ids, batch.source_lengths)
        mask = mask_of(batch.target_ids, batch.target_lengths)
        source, previous_words = self.embed_pair(batch)
        states, first = self._encode(self.dropout(source, training=training) + hints, source_mask)
        previous_words = self.dropout(previous_words, training=training)
        outputs = self.decoder(
            previous_words, states, first, inputs_mask=mask, memory_mask=source_mask
        )
        summary = []
        if self.decoder_attention is not None:
            summary = [self.decoder_attention(outputs.hidden, mask=mask)]
        scores = outputs.scores
        if self.second_hop is not None:
            query = _second_query(outputs, summary)
            scores = self.second_hop(
                query, states, outputs.coverage, query_mask=mask, memory_mask=source_mask
            )
        words = self.generator.source_words(batch.source_ids, source_mask)
        features, copying = self._read_out(outputs, summary, words, scores)
        loss, token_losses, predicted_ids = self.generator.loss(
            self.dropout(features, training=training),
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
            summary_embeddings=outputs.inputs,
            decoder_states=outputs.hidden,
            token_losses=token_losses,
            predicted_ids=predicted_ids,
            coverage=outputs.coverage,
            **alignment(outputs.scores, copying)._asdict(),
        )
        return Output({"loss": loss, **salience_losses}, trace)

    def start(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        beam_size: int,
        max_steps: int,
        hints: tf.Tensor | float = 0.0,
    ) -> tuple[Encoded, SearchState]:
        mask = mask_of(ids, lengths)
        states, first = self._encode(self.embed(ids) + hints, mask)
        memory, state = self.decoder.start(states, mask, first)
        if self.config.attend_first:
            state, _ = self.decoder.attend(memory, state.lstm, state.coverage)
        history: tuple[tf.Tensor, ...] = ()
        if self.decoder_attention is not None:
            history = self.decoder_attention.empty_history(tf.shape(ids)[0], max_steps)
        encoded = Encoded(
            memory,
            None if self.second_hop is None else self.second_hop.remember(states, mask),
            self.generator.source_words(ids, mask),
            self.generator.projection(),
        )
        return encoded, SearchState(for_each_hypothesis((state, history), beam_size))

    def step(
        self, memory: Encoded, state: SearchState, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, SearchState]:
        decoder_state, history = state.per_hypothesis
        decoder_state, outputs = self.decoder.step(memory.memory, decoder_state, self.embed(tokens))
        summary, scores = [], outputs.scores
        if self.decoder_attention is not None:
            attended, history = self.decoder_attention.step(history, outputs.hidden, time)
            summary = [attended]
        if self.second_hop is not None and memory.second_hop is not None:
            query = _second_query(outputs, summary)
            scores = self.second_hop.attend(query, memory.second_hop, outputs.coverage).scores
        features, copying = self._read_out(outputs, summary, memory.source, scores)
        log_probs, ids = self.generator.best_words(memory.projection, features, copying, count)
        candidates = Candidates(log_probs, ids, alignment(outputs.scores, copying))
        return candidates, SearchState((decoder_state, history))

    def _encode(self, embeddings: tf.Tensor, mask: tf.Tensor) -> tuple[tf.Tensor, LSTMState]:
        """The source's states, and the decoder's first."""
        states, last = self.encoder(embeddings, mask=mask)
        first = tf.nn.relu(self.reduce_cell(last.cell)), tf.nn.relu(self.reduce_hidden(last.hidden))
        return states, LSTMState(*first)

    def _read_out(
        self,
        outputs: DecoderOutput,
        summary: list[tf.Tensor],
        source: SourceWords,
        scores: tf.Tensor,
    ) -> tuple[tf.Tensor, Copying | None]:
        """`summary` is [s*_t], or empty without that mechanism. Words are copied by `scores`."""
        features = self.readout(joined(outputs.hidden, outputs.context, *summary))  # Eq. 16
        if self.gate is None:
            return features, None
        seen = joined(outputs.context, outputs.cell, outputs.hidden, outputs.inputs, *summary)
        return features, Copying(source, self.gate(seen)[..., 0], scores)  # Eq. 17


def _second_query(outputs: DecoderOutput, summary: list[tf.Tensor]) -> tf.Tensor:
    """Of Eq. 18."""
    return joined(outputs.context, outputs.cell, outputs.hidden, *summary)
