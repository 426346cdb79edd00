"""The output distribution: a softmax over the vocabulary, mixed with copying from the source.

The mixture of You et al. Eq. 5 is never built. The loss needs only the target's probability, and
the most probable words lie among the vocabulary's best and the words of the source.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.layers.linear import LOG_ZERO, Block, Embedding, Product, matmul
from pgn_keras.layers.selection import top_k
from pgn_keras.layers.softmax_loss import Tokens, softmax_loss
from pgn_keras.losses import Loss, token_weights


class SourceWords(NamedTuple):
    ids: tf.Tensor  # [B, I], extended
    first: tf.Tensor  # [B, I]: where each position's word first occurs
    distinct: tf.Tensor  # [B, I]: True on those first occurrences


class Copying(NamedTuple):
    source: SourceWords
    gate_logits: tf.Tensor  # [B, N]: p_gen before the sigmoid
    scores: tf.Tensor  # [B, N, I]: the copy distribution before the softmax


def source_words(ids: tf.Tensor, lengths: tf.Tensor, vocab_size: int) -> SourceWords:
    batch_size, width = tf.shape(ids)[0], tf.shape(ids)[1]
    positions = tf.broadcast_to(tf.range(width), tf.shape(ids))
    slots = ids + (vocab_size + width) * tf.range(batch_size)[:, None]
    earliest = tf.math.unsorted_segment_min(positions, slots, batch_size * (vocab_size + width))
    first = tf.gather(earliest, slots)
    return SourceWords(ids, first, tf.equal(first, positions) & (positions < lengths[:, None]))


class Generator(Block):
    """Turns features [B, N, D] into a loss or into the best next words.

    With `tied`, that embedding's matrix is the projection and D is its width.
    """

    def __init__(
        self,
        name: str,
        feature_dim: int,
        size: int,
        unk_id: int,
        *,
        initializer: Any = "zeros",
        tied: Embedding | None = None,
    ) -> None:
        super().__init__(name)
        self.size, self.unk_id, self.tied = size, unk_id, tied
        if tied is None:
            self.kernel = self.weight("kernel", (feature_dim, size), initializer)
        self.bias = self.weight("bias", (size,), initializer)

    def projection(self) -> Product:
        matrix = self.kernel if self.tied is None else tf.transpose(self.tied.matrix)
        return Product(self.narrowed(matrix), tf.convert_to_tensor(self.bias))

    def loss(
        self,
        features: tf.Tensor,
        targets: tf.Tensor,
        lengths: tf.Tensor,
        copying: Copying | None = None,
        *,
        training: bool,
        smoothing: float = 0.0,
    ) -> tuple[Loss, tf.Tensor]:
        """Each example's mean of -log P(target), and the argmax of P at each step, [B, T]."""
        batch_size, steps = targets.shape
        weights = token_weights(lengths, steps)
        if copying is None:
            log_gate, log_copy = tf.zeros_like(weights), tf.fill(weights.shape, LOG_ZERO)
            probe_ids = tf.zeros([batch_size, steps, 1], tf.int32)
        else:
            log_gate = tf.where(
                targets < self.size, tf.math.log_sigmoid(copying.gate_logits), LOG_ZERO
            )
            # In log space, so that a saturated gate or attention leaves loss and gradient finite.
            matches = tf.equal(copying.source.ids[:, None], targets[..., None])  # [B, T, I]
            log_attention = tf.where(matches, tf.nn.log_softmax(copying.scores), LOG_ZERO)
            log_copy = tf.math.log_sigmoid(-copying.gate_logits) + tf.reduce_logsumexp(
                log_attention, -1
            )
            probe_ids = tf.repeat(self._known(copying.source.ids)[:, None], steps, 1)

        tokens = Tokens(features, log_gate, log_copy, self._known(targets), weights, probe_ids)
        rows = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), tokens)
        total, scores = softmax_loss(
            self.projection(), rows, training=training, smoothing=smoothing
        )
        scores = tf.nest.map_structure(
            lambda x: tf.reshape(x, [batch_size, steps, *x.shape[1:]]), scores
        )

        predicted = scores.best_ids[..., None]
        if copying is not None:
            _, predicted = self._mix(
                copying, predicted, scores.best_log_probs[..., None], scores.probe_log_probs, 1
            )
        return Loss(total, tf.reduce_sum(weights * scores.loss, -1)), predicted[..., 0]

    def best_words(
        self, projection: Product, features: tf.Tensor, copying: Copying | None, count: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The log-probabilities and extended ids of the `count` best words, [B, N, count].

        `projection` is `self.projection()`, made once outside the search's loop.
        """
        beam_size = features.shape[1]
        # The bias is added by each reader of this [B N, V], so that the sum is never written out.
        unbiased = matmul(tf.reshape(features, [-1, features.shape[-1]]), projection.matrix)
        best_logits, ids = top_k(unbiased, projection.bias, min(count, self.size))
        largest = best_logits[:, :1]
        sums = tf.reduce_sum(tf.exp(unbiased - largest + projection.bias), -1, keepdims=True)
        log_sum = largest + tf.math.log(sums)
        shape = [-1, beam_size, ids.shape[-1]]
        log_probs, ids = tf.reshape(best_logits - log_sum, shape), tf.reshape(ids, shape)
        missing = [[0, 0], [0, 0], [0, count - ids.shape[-1]]]
        log_probs, ids = tf.pad(log_probs, missing, constant_values=LOG_ZERO), tf.pad(ids, missing)
        if copying is None:
            return log_probs, ids
        probe_ids = tf.repeat(self._known(copying.source.ids), beam_size, 0)
        probed = tf.gather(unbiased, probe_ids, batch_dims=1) - log_sum
        probed += tf.gather(projection.bias, probe_ids)
        return self._mix(
            copying, ids, log_probs, tf.reshape(probed, tf.shape(copying.scores)), count
        )

    def _mix(
        self,
        copying: Copying,
        ids: tf.Tensor,
        log_probs: tf.Tensor,
        source_log_probs: tf.Tensor,
        count: int,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The best of Eq. 5, from log P_vocab of the vocabulary's best and the source's words."""
        source = copying.source
        source_ids = tf.broadcast_to(source.ids[:, None], tf.shape(copying.scores))  # [B, N, I]
        gate = copying.gate_logits[..., None]
        copied = _sum_by_word(tf.nn.softmax(copying.scores), source.first)
        generated = tf.where(source_ids < self.size, tf.exp(source_log_probs), 0.0)
        mixed = tf.sigmoid(gate) * generated + tf.sigmoid(-gate) * copied
        usable = source.distinct[:, None] & (mixed > 0)
        from_source = tf.where(usable, tf.math.log(tf.where(usable, mixed, 1.0)), LOG_ZERO)

        listed = tf.equal(ids[..., None], source_ids[:, :, None]) & usable[:, :, None]
        from_vocabulary = tf.where(
            tf.reduce_any(listed, -1), LOG_ZERO, tf.math.log_sigmoid(gate) + log_probs
        )
        candidates = tf.concat([from_vocabulary, from_source], -1)
        best, places = tf.math.top_k(candidates, count)
        return best, tf.gather(tf.concat([ids, source_ids], -1), places, batch_dims=2)

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.where(ids < self.size, ids, self.unk_id)


def _sum_by_word(attention: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
    """Moves the attention [B, N, I] on every occurrence of a word to its first."""
    batch_size, width = tf.shape(first)[0], tf.shape(first)[1]
    slots = first + width * tf.range(batch_size)[:, None]
    by_position = tf.transpose(attention, [0, 2, 1])
    summed = tf.math.unsorted_segment_sum(by_position, slots, batch_size * width)
    return tf.transpose(tf.reshape(summed, tf.shape(by_position)), [0, 2, 1])
