"""BertSumAbs of Liu and Lapata (2019): BERT under a Transformer decoder, with no copying."""

import math
from typing import NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.errors import UserError
from data_pipeline.wordpiece import PieceCodec
from pgn_keras.kernels.products import Product
from pgn_keras.layers.base import embedding, mask_of, serializable
from pgn_keras.layers.copy_distribution import CopyDistribution
from pgn_keras.layers.dropout import Dropout
from pgn_keras.layers.loss_term import Trace
from pgn_keras.layers.transformer import (
    CacheSlot,
    DecoderLayer,
    KeysAndValues,
    layer_norm,
    sinusoids,
)
from pgn_keras.models import bert
from pgn_keras.models.interface import ParameterGroup, SummarizationModel
from pgn_keras.models.objective import Output
from pgn_keras.models.search_step import Alignment, Candidates, SearchState
from pgn_keras.models.summary_embedder import SummaryEmbedder
from pgn_keras.settings.config import Config


class Memory(NamedTuple):
    sources: list[KeysAndValues]  # One for each layer.
    source_mask: tf.Tensor  # [B, 1, I]
    projection: Product


@serializable
class PreSumm(SummarizationModel):
    architecture = "presumm"
    codec: PieceCodec

    def make_layers(self) -> None:
        config = self.config
        # The paper's dropout is 0.1 in BERT, beside 0.2 in the decoder.
        self.bert, pieces = bert.build(self.lexicon.assets, config.dropout / 2, config.precision)
        width = self.width = self.bert.hidden_dim
        if config.max_enc_steps > self.bert.max_sequence_length:
            raise UserError(
                f"--max_enc_steps={config.max_enc_steps} exceeds the "
                f"{self.bert.max_sequence_length} positions of this BERT"
            )
        if width % config.transformer_heads:
            raise UserError(f"--transformer_heads must divide BERT's width, {width}")
        self.codec = PieceCodec(pieces, self.lexicon.vocabulary)
        initializer = keras.initializers.RandomNormal(0, 0.02)
        self.embedding = embedding("embedding", self.codec.size, width, initializer)
        sizes = config.transformer_heads, config.transformer_ff_dim, config.dropout
        self.decoder_layers = [
            DecoderLayer(*sizes, **self.part(f"decoder{index}"))
            for index in range(config.transformer_layers)
        ]
        self.final_norm = layer_norm("decoder.norm", width)
        self.dropout = Dropout(config.dropout)
        self.generator = CopyDistribution(
            self.codec.size, self.codec.unk_id, tied=self.embedding, **self.part("generator")
        )
        for layer in (*self.decoder_layers, self.generator):
            layer.build((None, None, width))
        self.summary_embedder = SummaryEmbedder(config, width, width)

    @classmethod
    def fetch_assets(cls, config: Config) -> dict[str, str]:
        return bert.fetch_assets(config.bert)

    def load_pretrained(self) -> None:
        bert.load_weights(self.bert, self.config.bert)
        self.embedding.embeddings.assign(self.bert.token_embedding.embeddings[: self.codec.size])

    def parameter_groups(self) -> dict[str, ParameterGroup]:
        """BERT learns more slowly than the decoder, which starts from nothing."""
        config, pretrained = self.config, self.bert.trainable_variables
        taken = {id(variable) for variable in pretrained}
        rest = [variable for variable in self.trainable_variables if id(variable) not in taken]
        return {
            "main": ParameterGroup(rest, config.learning_rate, config.warmup_steps),
            "bert": ParameterGroup(pretrained, config.bert_lr, config.bert_warmup_steps),
        }

    @property
    def stored_weights(self) -> list[keras.Variable]:
        unread = {id(weight) for weight in self.bert.pooled_dense.weights}
        return [weight for weight in self.weights if id(weight) not in unread]

    def weight_name(self, weight: keras.Variable) -> str:
        """BERT's layers repeat their names, so its weights go by their whole paths."""
        if any(own is weight for own in self.bert.weights):
            return weight.path.removeprefix(f"{self.path}/")
        return super().weight_name(weight)

    def teacher_force(self, batch: Batch, training: bool) -> Output:
        memory = self._encode(batch.source_ids, batch.source_lengths, training)
        steps = batch.target_ids.shape[1]
        previous_words = self.embed(self.decoder_inputs(batch.target_ids))
        states = previous_words * math.sqrt(self.width) + sinusoids(steps, self.width)
        states = self.dropout(states, training=training)
        causal = tf.sequence_mask(tf.range(steps) + 1, steps)[None]
        for layer, source in zip(self.decoder_layers, memory.sources, strict=True):
            last = layer(states, causal, source, memory.source_mask, training=training)
            states = last.states
        states = self.final_norm(states)
        mask = mask_of(batch.target_ids, batch.target_lengths)
        loss, token_losses, predicted_ids = self.generator.loss(
            states,
            batch.target_ids,
            mask,
            training=training,
            smoothing=self.config.label_smoothing,
        )
        trace = Trace(
            source_ids=batch.source_ids,
            source_mask=memory.source_mask[:, 0],
            source_embeddings=tf.cast(self.bert.token_embedding(batch.source_ids), tf.float32),
            summary_ids=batch.target_ids,
            summary_mask=mask,
            # Eq. 10 has one context, and a Transformer one a layer. We take the last layer's.
            summary_embeddings=self.summary_embedder(previous_words, last.context),
            decoder_states=states,
            attention=last.attention,
            token_losses=token_losses,
            predicted_ids=predicted_ids,
        )
        return Output({"loss": loss}, trace)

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
        states = self.embed(tokens) * math.sqrt(self.width) + position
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
        real = mask_of(ids, lengths)
        sentences = tf.cumsum(tf.cast(ids == self.codec.cls_id, tf.int32), 1)
        inputs = {
            "token_ids": ids,
            "segment_ids": (sentences + 1) % 2,
            "padding_mask": tf.cast(real, tf.int32),
        }
        encoded = tf.cast(self.bert(inputs, training=training)["sequence_output"], tf.float32)
        sources = [layer.source_attention.project(encoded) for layer in self.decoder_layers]
        return Memory(sources, real[:, None], self.generator.projection())
