"""The output distribution: a softmax over the vocabulary, mixed with copying from the source."""

from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from pgn_keras.kernels.products import Product
from pgn_keras.kernels.selection import best_log_probs
from pgn_keras.kernels.softmax_loss import Tokens, softmax_loss
from pgn_keras.kernels.tensors import LOG_ZERO, dims
from pgn_keras.layers.base import Layer, Shape, known, or_all_real, serializable
from pgn_keras.layers.loss_term import Loss, token_weights


def mixture(generated: tf.Tensor, gate_logits: tf.Tensor, copied: tf.Tensor) -> tf.Tensor:
    """P(w) = p_gen P_vocab(w) + (1 - p_gen) (the attention on w), You et al. Eq. 5.

    Probabilities go in and out as logarithms, so that a saturated gate leaves the loss finite.
    """
    parts = tf.math.log_sigmoid(gate_logits) + generated, tf.math.log_sigmoid(-gate_logits) + copied
    return tf.reduce_logsumexp(tf.stack(parts), 0)


class SourceWords(NamedTuple):
    ids: tf.Tensor  # [B, I], extended
    first: tf.Tensor  # [B, I]: where each position's word first occurs
    distinct: tf.Tensor  # [B, I]: True on those first occurrences


class Copying(NamedTuple):
    source: SourceWords
    gate_logits: tf.Tensor  # [B, N]: p_gen before the sigmoid
    scores: tf.Tensor  # [B, N, I]: the copy distribution before the softmax


class Likelihood(NamedTuple):
    loss: Loss  # Of each example's mean over its tokens.
    token_losses: tf.Tensor  # [B, T]: -log P(target)
    predicted_ids: tf.Tensor  # [B, T]: the argmax of P


@serializable
class CopyDistribution(Layer):
    """P(w) of You et al. Eq. 5, over the vocabulary and an article's own unknown words.

    Maps features [B, N, D], the source's ids [B, I], the attention's scores [B, N, I] and the
    logits of p_gen [B, N, 1] to probabilities [B, N, V + I]. An article numbers its unknown words
    from V. Given only features, it is a softmax over V words.

    `call` builds the whole distribution. `loss` and `best_words` give the same results without it.

    >>> features, scores, gate = tf.ones([1, 3, 4]), tf.zeros([1, 3, 2]), tf.zeros([1, 3, 1])
    >>> probabilities = CopyDistribution(10)(features, tf.constant([[7, 10]]), scores, gate)
    >>> tuple(probabilities.shape), round(float(probabilities[0, 0, 10]), 2)
    ((1, 3, 12), 0.25)

    Args:
        vocab_size: V.
        unk_id: The word that stands for a target which can be neither generated nor copied.
        most_unknown: The most unknown words of an article, where that can exceed I.
        tied: An `Embedding` whose matrix is the projection. D is then its width.
        kernel_initializer: Of the projection.
        bias_initializer: Of its bias.
    """

    def __init__(
        self,
        vocab_size: int,
        unk_id: int = 0,
        most_unknown: int = 0,
        tied: keras.layers.Embedding | None = None,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.vocab_size, self.unk_id, self.most_unknown = vocab_size, unk_id, most_unknown
        self.tied = tied
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)

    def build(self, features_shape: Shape) -> None:
        size = self.vocab_size
        if self.tied is None:
            shape = (features_shape[-1], size)
            self.kernel = self.add_weight(
                name="kernel", shape=shape, initializer=self.kernel_initializer
            )
        elif not self.tied.built:
            self.tied.build()
        self.bias = self.add_weight(name="bias", shape=(size,), initializer=self.bias_initializer)

    def call(
        self,
        features: tf.Tensor,
        source_ids: tf.Tensor | None = None,
        scores: tf.Tensor | None = None,
        gate_logits: tf.Tensor | None = None,
        source_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        generated = tf.nn.log_softmax(self.projection()(features))  # Eq. 4
        if source_ids is None:
            return tf.exp(generated)
        size = self._extended_size(source_ids)
        attention = tf.nn.softmax(
            tf.where(or_all_real(source_mask, source_ids)[:, None], scores, LOG_ZERO)
        )
        copied = _sum_into(attention, tf.cast(source_ids, tf.int32), size)
        extension = [[0, 0], [0, 0], [0, size - self.vocab_size]]
        generated = tf.pad(generated, extension, constant_values=LOG_ZERO)
        return tf.exp(mixture(generated, gate_logits, _log(copied)))

    def projection(self) -> Product:
        """Reads the weights, which a search does once, outside its loop."""
        matrix = self.kernel if self.tied is None else tf.transpose(self.tied.embeddings)
        return Product(matrix, self.bias, self.compute_dtype).prepared()

    def source_words(self, ids: tf.Tensor, mask: tf.Tensor) -> SourceWords:
        batch_size, width = dims(ids)
        positions = tf.broadcast_to(tf.range(width), tf.shape(ids))
        size = self._extended_size(ids)
        slots = ids + size * tf.range(batch_size)[:, None]
        earliest = tf.math.unsorted_segment_min(positions, slots, batch_size * size)
        first = tf.gather(earliest, slots)
        return SourceWords(ids, first, tf.equal(first, positions) & mask)

    def loss(
        self,
        features: tf.Tensor,
        targets: tf.Tensor,
        mask: tf.Tensor,
        copying: Copying | None = None,
        *,
        training: bool = False,
        smoothing: float = 0.0,
    ) -> Likelihood:
        """Eq. 6, for features [B, T, D] and targets [B, T]. It needs only the targets' P."""
        batch_size, steps = dims(targets)
        weights = token_weights(mask)
        extras, probe_ids, likelihood = (), tf.zeros([batch_size, steps, 1], tf.int32), tf.identity
        if copying is not None:
            matches = tf.equal(copying.source.ids[:, None], targets[..., None])  # [B, T, I]
            log_attention = tf.where(matches, tf.nn.log_softmax(copying.scores), LOG_ZERO)
            generable = tf.where(targets < self.vocab_size, 0.0, LOG_ZERO)
            extras = (generable, copying.gate_logits, tf.reduce_logsumexp(log_attention, -1))  # type: ignore[assignment]
            probe_ids = tf.repeat(self._known(copying.source.ids)[:, None], steps, 1)
            likelihood = _mixture_of_target

        tokens = Tokens(features, extras, self._known(targets), weights, probe_ids)
        rows = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *dims(x)[2:]]), tokens)
        total, scores = softmax_loss(
            self.projection(), rows, likelihood, training=training, smoothing=smoothing
        )
        scores = tf.nest.map_structure(
            lambda x: tf.reshape(x, [batch_size, steps, *dims(x)[1:]]), scores
        )
        predicted = scores.best_ids[..., None]
        if copying is not None:
            best = scores.best_log_probs[..., None]
            _, predicted = self._best_mixed(copying, predicted, best, scores.probe_log_probs, 1)
        per_example = tf.reduce_sum(weights * scores.loss, -1)
        return Likelihood(Loss(total, per_example), scores.loss, predicted[..., 0])

    def best_words(
        self, projection: Product, features: tf.Tensor, copying: Copying | None, count: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The log-probabilities and extended ids of the `count` best words, [B, N, count]."""
        _, beam_size, width = features.shape
        probe_ids = copying and tf.repeat(self._known(copying.source.ids), beam_size, 0)
        *best, probed = best_log_probs(
            projection, tf.reshape(features, [-1, width]), count, probe_ids
        )
        log_probs, ids = (tf.reshape(x, [-1, beam_size, count]) for x in best)
        if copying is None:
            return log_probs, ids
        probed = tf.reshape(probed, tf.shape(copying.scores))
        return self._best_mixed(copying, ids, log_probs, probed, count)

    def _best_mixed(
        self,
        copying: Copying,
        ids: tf.Tensor,
        log_probs: tf.Tensor,
        source_log_probs: tf.Tensor,
        count: int,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The most probable words lie among the vocabulary's best and the words of the source."""
        source = copying.source
        source_ids = tf.broadcast_to(source.ids[:, None], tf.shape(copying.scores))  # [B, N, I]
        distinct = source.distinct[:, None]
        copied = _sum_into(tf.nn.softmax(copying.scores), source.first, tf.shape(source.ids)[1])
        in_source = tf.equal(ids[..., None], source_ids[:, :, None]) & distinct[:, :, None]
        generated = (
            tf.where(tf.reduce_any(in_source, -1), LOG_ZERO, log_probs),
            tf.where(distinct & (source_ids < self.vocab_size), source_log_probs, LOG_ZERO),
        )
        copies = (tf.fill(tf.shape(ids), LOG_ZERO), _log(tf.where(distinct, copied, 0.0)))
        mixed = mixture(
            tf.concat(generated, -1), copying.gate_logits[..., None], tf.concat(copies, -1)
        )
        best, places = tf.math.top_k(mixed, count)
        return best, tf.gather(tf.concat([ids, source_ids], -1), places, batch_dims=2)

    def _extended_size(self, source_ids: tf.Tensor) -> int | tf.Tensor:
        width = dims(source_ids)[1]
        larger = max if isinstance(width, int) else tf.maximum
        return self.vocab_size + larger(width, self.most_unknown)

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        return known(ids, self.vocab_size, self.unk_id)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "vocab_size": self.vocab_size,
            "unk_id": self.unk_id,
            "most_unknown": self.most_unknown,
            "tied": keras.saving.serialize_keras_object(self.tied),
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"tied": keras.saving.deserialize_keras_object(config["tied"])})


def _mixture_of_target(generated: tf.Tensor, generable: tf.Tensor, *rest: tf.Tensor) -> tf.Tensor:
    return mixture(generated + generable, *rest)


def _sum_into(attention: tf.Tensor, places: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
    """Adds the attention [B, N, I] on each position into its place, [B, I]: [B, N, size]."""
    batch_size, queries, _ = dims(attention)
    slots = places + size * tf.range(batch_size)[:, None]
    summed = tf.math.unsorted_segment_sum(
        tf.transpose(attention, [0, 2, 1]), slots, batch_size * size
    )
    return tf.transpose(tf.reshape(summed, [batch_size, size, queries]), [0, 2, 1])


def _log(values: tf.Tensor) -> tf.Tensor:
    """With LOG_ZERO for 0, and a finite gradient there."""
    return tf.where(values > 0, tf.math.log(tf.where(values > 0, values, 1.0)), LOG_ZERO)
