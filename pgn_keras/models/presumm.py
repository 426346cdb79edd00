"""BertSumAbs of Liu and Lapata (2019): BERT under a Transformer decoder, with no copying."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.errors import UserError
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from data_pipeline.wordpiece import PieceCodec
from pgn_keras.config import Config
from pgn_keras.layers.dropout import Dropout
from pgn_keras.layers.generator import Generator
from pgn_keras.layers.linear import Embedding, Product
from pgn_keras.layers.transformer import (
    CacheSlot,
    DecoderLayer,
    KeysAndValues,
    layer_norm,
    sinusoids,
)
from pgn_keras.models import bert
from pgn_keras.models.interface import (
    Alignment,
    Candidates,
    Output,
    ParameterGroup,
    SearchState,
    SummarizationModel,
    Trace,
    TraceWidths,
)
from pgn_keras.models.summary_embedder import SummaryEmbedder


class Memory(NamedTuple):
    sources: list[KeysAndValues]  # One for each layer.
    source_mask: tf.Tensor  # [B, 1, I]
    projection: Product


class PreSumm(SummarizationModel):
    codec: PieceCodec

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        assets: Mapping[str, str],
        idf: IdfTables | None,
    ) -> None:
        super().__init__(config, vocabulary, assets, idf)
        self.bert, pieces = bert.build(assets, config.dropout / 2)  # The paper's 0.1 beside 0.2.
        width = self.width = self.bert.hidden_dim
        if config.max_enc_steps > self.bert.max_sequence_length:
            raise UserError(
                f"--max_enc_steps={config.max_enc_steps} exceeds the "
                f"{self.bert.max_sequence_length} positions of this BERT"
            )
        if width % config.transformer_heads:
            raise UserError(f"--transformer_heads must divide BERT's width, {width}")
        self.codec = PieceCodec(pieces, vocabulary)
        self.trace_widths = TraceWidths(width, width)
        self.embedding = Embedding(
            "embedding",
            self.codec.size,
            width,
            self.codec.unk_id,
            keras.initializers.RandomNormal(0, 0.02),
        )
        self.decoder_layers = [
            DecoderLayer(
                f"decoder{index}",
                width,
                config.transformer_heads,
                config.transformer_ff_dim,
                config.dropout,
            )
            for index in range(config.transformer_layers)
        ]
        self.final_norm = layer_norm("decoder.norm", width)
        self.dropout = Dropout(config.dropout)
        self.generator = Generator(
            "generator", width, self.codec.size, self.codec.unk_id, tied=self.embedding
        )
        self.summary_embedder = SummaryEmbedder(config, width, width)

    @classmethod
    def fetch_assets(cls, config: Config) -> dict[str, str]:
        return bert.fetch_assets(config.bert)

    def load_pretrained(self) -> None:
        bert.load_weights(self.bert, self.config.bert)
        self.embedding.matrix.assign(self.bert.token_embedding.embeddings[: self.codec.size])

    def parameter_groups(self) -> dict[str, ParameterGroup]:
        """BERT learns more slowly than the decoder, which starts from nothing."""
        config, pretrained = self.config, self.bert.trainable_variables
        taken = {id(variable) for variable in pretrained}
        rest = [variable for variable in self.trainable_variables if id(variable) not in taken]
        return {
            "main": ParameterGroup(rest, config.learning_rate, config.warmup_steps),
            "bert": ParameterGroup(pretrained, config.bert_lr, config.bert_warmup_steps),
        }

    def call(self, batch: Batch, training: bool = False) -> Output:
        memory = self._encode(batch.source_ids, batch.source_lengths, training)
        steps = batch.target_ids.shape[1]
        previous_words = self.embedding(self.decoder_inputs(batch.target_ids))
        states = previous_words * math.sqrt(self.width) + sinusoids(steps, self.width)
        states = self.dropout(states, training=training)
        causal = tf.sequence_mask(tf.range(steps) + 1, steps)[None]
        for layer, source in zip(self.decoder_layers, memory.sources, strict=True):
            last = layer(states, causal, source, memory.source_mask, training=training)
            states = last.states
        states = self.final_norm(states)
        loss, predicted_ids = self.generator.loss(
            states,
            batch.target_ids,
            batch.target_lengths,
            training=training,
            smoothing=self.config.label_smoothing,
        )
        trace = Trace(
            source_ids=batch.source_ids,
            source_lengths=batch.source_lengths,
            source_embeddings=tf.cast(self.bert.token_embedding(batch.source_ids), tf.float32),
            summary_lengths=batch.target_lengths,
            # Eq. 10 has one context, and a Transformer one a layer. We take the last layer's.
            summary_embeddings=self.summary_embedder(previous_words, last.context),
            decoder_states=states,
            predicted_ids=predicted_ids,
        )
        return Output({"loss": loss}, trace, Alignment(last.attention))

    def start(
        self, ids: tf.Tensor, lengths: tf.Tensor, beam_size: int, max_steps: int
    ) -> tuple[Memory, SearchState]:
        """The cache is never reordered, which would copy all of it on every step.

        Instead each hypothesis carries a mask of the entries that its ancestors wrote.
        """
        batch_size, heads = tf.shape(ids)[0], self.config.transformer_heads
        empty = tf.zeros(
            [batch_size, heads, max_steps * beam_size, self.width // heads], self.compute_dtype
        )
        ancestry = tf.zeros([batch_size, beam_size, max_steps * beam_size], tf.bool)
        caches = [KeysAndValues(empty, empty) for _ in self.decoder_layers]
        return self._encode(ids, lengths), SearchState(ancestry, caches)

    def step(
        self, memory: Memory, state: SearchState, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, SearchState]:
        _, beam_size, entries = state.per_hypothesis.shape
        written_now = tf.range(entries) == time * beam_size + tf.range(beam_size)[:, None]
        ancestry = state.per_hypothesis | written_now
        position = tf.gather(sinusoids(entries // beam_size, self.width), time)
        states = self.embedding(tokens) * math.sqrt(self.width) + position
        caches = []
        for layer, source, cache in zip(
            self.decoder_layers, memory.sources, state.shared, strict=True
        ):
            last = layer(states, ancestry, source, memory.source_mask, slot=CacheSlot(cache, time))
            states = last.states
            caches.append(last.own)
        log_probs, ids = self.generator.best_words(
            memory.projection, self.final_norm(states), None, count
        )
        return Candidates(log_probs, ids, Alignment(last.attention)), SearchState(ancestry, caches)

    def _encode(self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> Memory:
        real = tf.sequence_mask(lengths, tf.shape(ids)[1])
        sentences = tf.cumsum(tf.cast(ids == self.codec.cls_id, tf.int32), 1)
        inputs = {
            "token_ids": ids,
            "segment_ids": (sentences + 1) % 2,
            "padding_mask": tf.cast(real, tf.int32),
        }
        encoded = tf.cast(self.bert(inputs, training=training)["sequence_output"], tf.float32)
        sources = [layer.source_attention.project(encoded) for layer in self.decoder_layers]
        return Memory(sources, real[:, None], self.generator.projection())
