"""What the two LSTM architectures share: words, one embedding, the encoder and copying."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.codec import WordCodec
from data_pipeline.word_vectors import read_word_vectors
from pgn_keras.layers.base import Dense, embedding
from pgn_keras.layers.copy_distribution import Copying
from pgn_keras.layers.dropout import Dropout
from pgn_keras.layers.lstm import BidirectionalLSTM
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.models.search_step import Alignment


class RecurrentModel(SummarizationModel):
    def make_encoder(self, embedding_initializer: Any) -> None:
        config = self.config
        self.codec = WordCodec(self.lexicon.vocabulary)
        self.embedding = embedding(
            "embedding", self.codec.size, config.emb_dim, embedding_initializer
        )
        self.encoder = BidirectionalLSTM(
            config.hidden_dim, config.rand_unif_init_mag, **self.part("encoder")
        )
        self.encoder.build((None, None, config.emb_dim))
        self.dropout = Dropout(config.dropout)

    def dense(self, name: str, inputs: int, units: int, **options: Any) -> Dense:
        return Dense(units, **options, **self.part(name)).built_for(inputs)

    def load_pretrained(self) -> None:
        if self.config.pretrained_embeddings:
            path, matrix = Path(self.config.pretrained_embeddings), self.embedding.embeddings
            matrix.assign(read_word_vectors(path, self.lexicon.vocabulary, matrix.numpy()))

    def embed_pair(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """Embeds source and decoder inputs in one look-up, which makes one [V, E] gradient."""
        both = tf.concat([batch.source_ids, self.decoder_inputs(batch.target_ids)], 1)
        return tf.split(
            self.embed(both), [batch.source_ids.shape[1] or -1, batch.target_ids.shape[1]], 1
        )


def alignment(scores: tf.Tensor, copying: Copying | None) -> Alignment:
    if copying is None:
        return Alignment(tf.nn.softmax(scores))
    return Alignment(
        tf.nn.softmax(scores), tf.nn.softmax(copying.scores), tf.sigmoid(copying.gate_logits)
    )
