"""The three reconstruction losses of You et al. Each maps a model's trace to a loss."""

import tensorflow as tf

from data_pipeline.codec import Codec
from data_pipeline.errors import UserError
from data_pipeline.idf import IdfTables
from pgn_keras.config import Config
from pgn_keras.layers.attention_decoder import AttentionDecoder, teacher_force
from pgn_keras.layers.generator import Generator
from pgn_keras.layers.linear import Block, Linear
from pgn_keras.layers.lstm import LSTMState
from pgn_keras.losses import Loss
from pgn_keras.models.interface import Trace, TraceWidths
from pgn_keras.models.recurrent import small_normal

NAME = "reconstructor"


def weighted_mean(embeddings: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """r(x) of Eq. 13: [B, L, E], [B, L] -> [B, E]. Padding has weight 0."""
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, -1, keepdims=True))
    return tf.reduce_sum(weights[..., None] * embeddings, 1)


class EmbeddingReconstructor(Block):
    """1 - cos(r(x), r(y)), Eq. 12, with the plain means of Eq. 11.

    A direction shared by all texts takes that to zero. `centered` removes any such direction.
    """

    def __init__(self, centered: bool) -> None:
        super().__init__(NAME)
        self.centered = centered

    def word_weights(self, trace: Trace) -> tuple[tf.Tensor, tf.Tensor]:
        """The weights of the source's words, [B, I], and of the summary's, [B, T]."""
        return tf.ones_like(trace.source_ids, tf.float32), tf.ones_like(
            trace.predicted_ids, tf.float32
        )

    def representations(self, trace: Trace) -> tuple[tf.Tensor, tf.Tensor]:
        """r(x) and r(y), both [B, E]."""

        def mean(embeddings: tf.Tensor, weights: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
            real = tf.sequence_mask(lengths, tf.shape(weights)[1], tf.float32)
            means = weighted_mean(embeddings, weights * real)
            if self.centered:
                examples = tf.cast(trace.summary_lengths > 0, tf.float32)
                means -= weighted_mean(means[None], examples[None])
            return means

        source_weights, summary_weights = self.word_weights(trace)
        return (
            mean(trace.source_embeddings, source_weights, trace.source_lengths),
            mean(trace.summary_embeddings, summary_weights, trace.summary_lengths),
        )

    def call(self, trace: Trace, training: bool = False) -> Loss:
        # Embeddings start near 1e-4, and their means far smaller, so the usual floor of 1e-12
        # on the squared norm would bend the cosine.
        source, summary = (tf.math.l2_normalize(r, -1, 1e-20) for r in self.representations(trace))
        distance = 1 - tf.reduce_sum(source * summary, -1)
        return Loss.of(tf.where(trace.summary_lengths > 0, distance, 0.0))


class IdfReconstructor(EmbeddingReconstructor):
    """Eq. 12 with the weighted means of Eq. 13. A step's weight is that of the word it predicts."""

    def __init__(self, codec: Codec, idf: IdfTables, centered: bool) -> None:
        super().__init__(centered)
        self.source_idf = codec.word_weights(idf.source)
        self.target_idf = codec.word_weights(idf.target)

    def word_weights(self, trace: Trace) -> tuple[tf.Tensor, tf.Tensor]:
        return (
            self.source_idf(trace.source_ids, trace.source_lengths),
            self.target_idf(trace.predicted_ids, trace.summary_lengths),
        )


class SequenceReconstructor(Block):
    """Eq. 7-9: a second decoder, which reads the first one's states and spells out the source."""

    def __init__(self, config: Config, codec: Codec, widths: TraceWidths) -> None:
        super().__init__(NAME)
        hidden = self.hidden_dim = config.hidden_dim
        self.decoder = AttentionDecoder(
            f"{NAME}.decoder", widths.embedding, hidden, widths.state, config.rand_unif_init_mag
        )
        self.readout = Linear(f"{NAME}.readout", hidden + widths.state, hidden)
        self.generator = Generator(
            f"{NAME}.generator", hidden, codec.size, codec.unk_id, initializer=small_normal(config)
        )

    def call(self, trace: Trace, training: bool = False) -> Loss:
        zeros = tf.zeros([trace.source_ids.shape[0], 1, self.hidden_dim])
        memory, state = self.decoder.start(
            trace.decoder_states, trace.summary_lengths, LSTMState(zeros, zeros)
        )
        previous_words = tf.pad(trace.source_embeddings[:, :-1], [[0, 0], [1, 0], [0, 0]])
        outputs = teacher_force(memory, state, previous_words, trace.source_lengths)
        features = self.readout(outputs.lstm.hidden, outputs.context)
        return self.generator.loss(
            features, trace.source_ids, trace.source_lengths, training=training
        )[0]


def build_reconstructor(
    config: Config, codec: Codec, widths: TraceWidths, idf: IdfTables | None
) -> Block | None:
    if config.recon == "sequence":
        return SequenceReconstructor(config, codec, widths)
    if config.recon == "embedding":
        return EmbeddingReconstructor(config.recon_centered)
    if config.recon == "idf":
        if idf is None:
            raise UserError("--recon=idf needs IDF tables, which this run gets when it is trained")
        return IdfReconstructor(codec, idf, config.recon_centered)
    return None
