"""The part of a model with salience that reads the whole source and picks what the decoder sees."""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import UNK_ID
from data_pipeline.word_features import first_tokens
from pgn_keras.kernels.tensors import group_sums
from pgn_keras.layers import salience
from pgn_keras.layers.base import Dense, Layer, joined, mask_of
from pgn_keras.layers.loss_term import Loss
from pgn_keras.layers.salience import Salience, SalienceHead
from pgn_keras.layers.sentence_edges import SentenceEdges
from pgn_keras.losses.salience import edge_loss, salience_loss
from pgn_keras.settings.config import Config

_SHORTEST_EXCERPT = 160
_EDGE_TRAINING_TOKENS = 192  # Grammar is the same all through an article, and an LSTM is slow.
_SENTENCE_PRIOR_TOKENS = 4  # A sentence's mean counts this many more tokens, so fragments lose.


class Excerpt(NamedTuple):
    """The most salient whole sentences of each source, in order. All is 0 on padding."""

    ids: tf.Tensor  # [B, X]
    lengths: tf.Tensor  # [B]
    positions: tf.Tensor  # [B, X]: where each token is in the source
    hints: tf.Tensor  # [B, X, E]: what salience knows of it, to be added to its embedding


class Selector(Layer):
    """Attention costs as much as its source is long, so the decoder gets only an excerpt."""

    def __init__(self, config: Config, idf: IdfTables) -> None:
        precision = config.precision
        super().__init__(name="selector", dtype=precision)
        self.vocab_size = len(idf.source)
        self.excerpt_limit = max(_SHORTEST_EXCERPT, 2 * config.max_dec_steps)
        self.salience = SalienceHead(idf.source, config.dropout, name="salience", dtype=precision)
        self.edges = SentenceEdges(self.vocab_size, name="edges", dtype=precision)
        self.hint = Dense(config.emb_dim, kernel_initializer="zeros", name="hint", dtype=precision)
        self.salience.build()
        self.edges.build()
        self.hint.built_for(salience.WIDTH + salience.TARGETS + 1)
        self.built = True

    def call(
        self, batch: Batch, training: bool = False
    ) -> tuple[Batch, tf.Tensor, dict[str, Loss]]:
        """The batch with excerpts for sources, their hints, and the losses of salience."""
        ids, lengths, (features, labels) = batch.source_ids, batch.source_lengths, batch.salience
        real = mask_of(ids, lengths)
        predicted = self.salience(ids, features, ids_mask=real, training=training)
        opening, read = first_tokens((ids, features), _EDGE_TRAINING_TOKENS)
        opening_lengths = tf.minimum(lengths, _EDGE_TRAINING_TOKENS)
        edges = self.edges(opening, read.form, ids_mask=mask_of(opening, opening_lengths))
        losses = {
            "salience_loss": Loss.of(salience_loss(predicted, features, labels)),
            "edge_loss": Loss.of(edge_loss(edges, read, opening_lengths)),
        }
        excerpt = self.excerpt(ids, real, features.sentence, predicted)
        targets = batch.target_ids
        can_copy = tf.reduce_any(tf.equal(targets[..., None], excerpt.ids[:, None]), -1)
        targets = tf.where((targets < self.vocab_size) | can_copy, targets, UNK_ID)
        narrowed = Batch(excerpt.ids, excerpt.lengths, targets, batch.target_lengths)
        return narrowed, excerpt.hints, losses

    def excerpt(
        self,
        ids: tf.Tensor,
        usable: tf.Tensor,
        sentence: tf.Tensor,
        predicted: Salience,
        favoured: tf.Tensor | bool = False,
    ) -> Excerpt:
        """Chooses among the `usable` tokens, the `favoured` first. Tensors are [B, I]."""
        # The decoder's loss would pull the head away from its own targets.
        predicted = tf.nest.map_structure(tf.stop_gradient, predicted)
        chances = tf.sigmoid(predicted.logits)
        worth = chances[..., salience.BIGRAM] + tf.cast(favoured, tf.float32)
        positions, kept = _best_sentences(
            worth, usable, sentence, min(self.excerpt_limit, ids.shape[1])
        )
        ids, states, chances = (
            tf.gather(x, positions, batch_dims=1) for x in (ids, predicted.states, chances)
        )
        length = tf.ones_like(chances[..., :1]) * predicted.log_length[:, None, None]
        # Centred, and on the scale of the normalized states.
        hints = self.hint(joined(states, 4 * chances - 1, 4 * (length - salience.USUAL_LOG_LENGTH)))
        return Excerpt(
            tf.where(kept, ids, 0),
            tf.reduce_sum(tf.cast(kept, tf.int32), 1),
            positions,
            tf.where(kept[..., None], hints, 0.0),
        )


def _best_sentences(
    worth: tf.Tensor, usable: tf.Tensor, sentence: tf.Tensor, limit: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The positions of the sentences of highest mean `worth`, and which are real: [B, limit]."""
    width = tf.shape(worth)[1]
    weights = tf.cast(usable, tf.float32)
    total, size = (group_sums(x, sentence) for x in (worth * weights, weights))
    scores = tf.where(usable, total / (size + _SENTENCE_PRIOR_TOKENS), -1.0)
    scores = tf.pad(scores, [[0, 0], [0, 1]], constant_values=-1.0)
    # Ties go to the earlier token, so a sentence stays together and in order.
    ranked, order = tf.math.top_k(scores, limit + 1)
    ranked, order, left_out = ranked[:, :limit], order[:, :limit], ranked[:, limit:]
    # The sentence that does not fit is dropped whole, unless it is the best.
    kept = (ranked >= 0) & ((ranked > left_out) | tf.equal(ranked, ranked[:, :1]))
    positions = tf.sort(tf.where(kept, order, width))
    return tf.where(positions < width, positions, 0), positions < width
