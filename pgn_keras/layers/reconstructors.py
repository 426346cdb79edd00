"""The three reconstruction losses of You et al. Each gives one loss an example, [B]."""

from typing import Any

import tensorflow as tf

from pgn_keras.layers.attention_decoder import AttentionDecoder
from pgn_keras.layers.base import Dense, Shape, joined, or_all_real, serializable, small_normal
from pgn_keras.layers.copy_distribution import CopyDistribution
from pgn_keras.layers.loss_term import Loss, LossTerm, Trace


def weighted_mean(embeddings: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """r(x) of Eq. 13: [B, L, E], [B, L] -> [B, E]. Padding has weight 0."""
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, -1, keepdims=True))
    return tf.reduce_sum(weights[..., None] * embeddings, 1)


class Reconstructor(LossTerm):
    @property
    def loss_name(self) -> str:
        return "recon_loss"


@serializable
class EmbeddingReconstructor(Reconstructor):
    """1 - cos(r(x), r(y)), Eq. 12, with the plain means of Eq. 11.

    Takes the embeddings of the source, [B, I, E], and of the summary, [B, T, E].

    >>> EmbeddingReconstructor()(tf.constant([[[1.0, 0.0]]]), tf.constant([[[0.0, 2.0]]])).numpy()
    array([1.], dtype=float32)

    Args:
        weight: Its share of the objective.
    """

    def __init__(self, weight: float = 2.0, **options: Any) -> None:
        super().__init__(weight, **options)

    def call(
        self,
        source: tf.Tensor,
        summary: tf.Tensor,
        source_mask: tf.Tensor | None = None,
        summary_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        return self.distance(
            source, summary, _real(source_mask, source), _real(summary_mask, summary)
        )

    def distance(
        self,
        source: tf.Tensor,
        summary: tf.Tensor,
        source_weights: tf.Tensor,
        summary_weights: tf.Tensor,
    ) -> tf.Tensor:
        is_example = tf.reduce_any(summary_weights > 0, 1)
        means = [weighted_mean(source, source_weights), weighted_mean(summary, summary_weights)]
        # Embeddings start near 1e-4, and their means far smaller, so the usual floor of 1e-12
        # on the squared norm would bend the cosine.
        r_x, r_y = (tf.math.l2_normalize(r, -1, 1e-20) for r in means)
        return tf.where(is_example, 1 - tf.reduce_sum(r_x * r_y, -1), 0.0)

    def measure(self, trace: Trace, training: bool) -> tf.Tensor:
        masks = {"source_mask": trace.source_mask, "summary_mask": trace.summary_mask}
        return self(trace.source_embeddings, trace.summary_embeddings, **masks)


@serializable
class IdfReconstructor(EmbeddingReconstructor):
    """Eq. 12 with the weighted means of Eq. 13.

    Takes both texts' embeddings, and then their words' IDF, [B, I] and [B, T]. In a model, a step's
    IDF is that of the word which it predicts.

    >>> source, summary = tf.eye(2)[None], tf.constant([[[0.0, 2.0]]])
    >>> IdfReconstructor()(source, summary, tf.constant([[0.0, 3.0]]), tf.ones([1, 1])).numpy()
    array([0.], dtype=float32)
    """

    def call(  # type: ignore[override]
        self,
        source: tf.Tensor,
        summary: tf.Tensor,
        source_idf: tf.Tensor,
        summary_idf: tf.Tensor,
        source_mask: tf.Tensor | None = None,
        summary_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        weights = (
            source_idf * _real(source_mask, source),
            summary_idf * _real(summary_mask, summary),
        )
        return self.distance(source, summary, *weights)

    def measure(self, trace: Trace, training: bool) -> tf.Tensor:
        masks = {"source_mask": trace.source_mask, "summary_mask": trace.summary_mask}
        idf = trace.source_idf, trace.predicted_idf
        return self(trace.source_embeddings, trace.summary_embeddings, *idf, **masks)


@serializable
class SequenceReconstructor(Reconstructor):
    """Eq. 7-9: a second decoder, which reads the first one's states and spells out the source.

    Takes the source's embeddings [B, I, E], the decoder's states [B, T, D] and the source's ids.

    >>> layer = SequenceReconstructor(8, vocab_size=10)
    >>> tuple(layer(tf.ones([2, 5, 4]), tf.ones([2, 3, 6]), tf.ones([2, 5], tf.int32)).shape)
    (2,)

    Args:
        units: The width of its LSTM.
        vocab_size: V.
        weight: Its share of the objective.
        unk_id: The word that stands for those past the vocabulary.
        init_range: The initial LSTM kernel is uniform within this range.
        init_std: The deviation of the initial projection.
    """

    def __init__(
        self,
        units: int,
        vocab_size: int,
        weight: float = 0.1,
        unk_id: int = 0,
        init_range: float = 0.02,
        init_std: float = 1e-4,
        **options: Any,
    ) -> None:
        super().__init__(weight, **options)
        self.units, self.init_std = units, init_std
        self.decoder = AttentionDecoder(units, init_range=init_range, **self.part("decoder"))
        self.readout = Dense(units, **self.part("readout"))
        self.generator = CopyDistribution(
            vocab_size, unk_id, **small_normal(init_std), **self.part("generator")
        )

    def build(self, source_shape: Shape, states_shape: Shape) -> None:
        self.decoder.build(source_shape, states_shape)
        self.readout.built_for(self.units + states_shape[-1])
        self.generator.build((None, None, self.units))

    def call(
        self,
        source: tf.Tensor,
        states: tf.Tensor,
        source_ids: tf.Tensor,
        source_mask: tf.Tensor | None = None,
        states_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        return self._loss(source, states, source_ids, source_mask, states_mask, False).per_example

    def measure(self, trace: Trace, training: bool) -> Loss:
        """Gives the losses' sum too, whose gradient takes one pass where theirs takes two."""
        source, states = trace.source_embeddings, trace.decoder_states
        if not self.built:
            self.build(tuple(source.shape), tuple(states.shape))
        masks = trace.source_mask, trace.summary_mask
        return self._loss(source, states, trace.source_ids, *masks, training)

    def _loss(
        self,
        source: tf.Tensor,
        states: tf.Tensor,
        source_ids: tf.Tensor,
        source_mask: tf.Tensor | None,
        states_mask: tf.Tensor | None,
        training: bool,
    ) -> Loss:
        mask = or_all_real(source_mask, source)
        previous_words = tf.pad(
            tf.where(mask[..., None], source, 0.0)[:, :-1], [[0, 0], [1, 0], [0, 0]]
        )
        outputs = self.decoder(previous_words, states, inputs_mask=mask, memory_mask=states_mask)
        features = self.readout(joined(outputs.hidden, outputs.context))
        return self.generator.loss(
            features, tf.cast(source_ids, tf.int32), mask, training=training
        ).loss

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "vocab_size": self.generator.vocab_size,
            "unk_id": self.generator.unk_id,
            "init_range": self.decoder.init_range,
            "init_std": self.init_std,
        }


def _real(mask: tf.Tensor | None, sequence: tf.Tensor) -> tf.Tensor:
    return tf.cast(or_all_real(mask, sequence), tf.float32)
