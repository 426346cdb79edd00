"""What the two LSTM architectures share: words, one embedding, the encoder and copying."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.codec import WordCodec
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from data_pipeline.word_vectors import read_word_vectors
from pgn_keras.config import Config
from pgn_keras.layers.dropout import Dropout
from pgn_keras.layers.generator import Copying
from pgn_keras.layers.linear import Embedding
from pgn_keras.layers.lstm import BidirectionalLSTM
from pgn_keras.models.interface import Alignment, SummarizationModel, TraceWidths


def small_normal(config: Config) -> keras.initializers.Initializer:
    """A new initializer each time: a Keras initializer repeats its numbers when reused."""
    return keras.initializers.TruncatedNormal(stddev=config.trunc_norm_init_std)


class RecurrentModel(SummarizationModel):
    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        assets: Mapping[str, str],
        idf: IdfTables | None,
        embedding_initializer: Any,
    ) -> None:
        super().__init__(config, vocabulary, assets, idf)
        self.vocabulary = vocabulary
        self.codec = WordCodec(vocabulary)
        self.trace_widths = TraceWidths(config.emb_dim, config.hidden_dim)
        self.embedding = Embedding(
            "embedding", self.codec.size, config.emb_dim, self.codec.unk_id, embedding_initializer
        )
        self.encoder = BidirectionalLSTM(
            "encoder", config.emb_dim, config.hidden_dim, config.rand_unif_init_mag
        )
        self.dropout = Dropout(config.dropout)

    def load_pretrained(self) -> None:
        if self.config.pretrained_embeddings:
            path, matrix = Path(self.config.pretrained_embeddings), self.embedding.matrix
            matrix.assign(read_word_vectors(path, self.vocabulary, matrix.numpy()))

    def embed_pair(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """Embeds source and decoder inputs in one look-up, which makes one [V, E] gradient."""
        both = tf.concat([batch.source_ids, self.decoder_inputs(batch.target_ids)], 1)
        return tf.split(self.embedding(both), [batch.source_ids.shape[1], -1], 1)


def alignment(scores: tf.Tensor, copying: Copying | None) -> Alignment:
    if copying is None:
        return Alignment(tf.nn.softmax(scores))
    return Alignment(
        tf.nn.softmax(scores), tf.nn.softmax(copying.scores), tf.sigmoid(copying.gate_logits)
    )
