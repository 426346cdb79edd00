"""What a model with salience makes of whole articles, which both styles then write from."""

from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.clauses import Clauses, find_clauses
from data_pipeline.codec import Codec
from data_pipeline.grouping import padded, positions
from data_pipeline.tokenization import Tokens
from data_pipeline.word_features import FEATURES, WordFeatures, word_features, word_forms
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.fixed_shapes import in_fixed_batches
from pgn_keras.decoding.run_ins import find_run_ins, with_full_stops
from pgn_keras.layers.base import mask_of
from pgn_keras.layers.salience import Salience
from pgn_keras.layers.sentence_edges import Edges
from pgn_keras.models.selector import Selector
from pgn_keras.settings.config import Config


class Reading(NamedTuple):
    """All but `article` and `length` are of the first I tokens."""

    article: Tokens  # With the full stops that it lacked.
    ids: tf.Tensor  # [B, I]
    lengths: tf.Tensor  # [B]
    clauses: Clauses
    features: WordFeatures
    salience: Salience
    edges: Edges
    length: tf.Tensor  # [B]: the words of a reference summary, as predicted


class Reader:
    def __init__(
        self, selector: Selector, codec: Codec, config: Config, compiled: bool, dials: Dials
    ) -> None:
        self._codec, self._limit = codec, config.search_source_limit
        self._batch_size, self._dials = config.decode_batch_size, dials
        tokens, lengths = (
            tf.TensorSpec([None, self._limit], tf.int32),
            tf.TensorSpec([None], tf.int32),
        )
        buckets = tf.TensorSpec([None, self._limit, FEATURES], tf.int32)
        features = WordFeatures(buckets, *[tokens] * (len(WordFeatures._fields) - 1))

        def program(layer: Any, third: Any) -> Any:
            def run(ids: tf.Tensor, lengths: tf.Tensor, more: Any) -> Any:
                return layer(ids, more, ids_mask=mask_of(ids, lengths))

            return tf.function(run, [tokens, lengths, third], autograph=False, jit_compile=compiled)

        self._edges = program(selector.edges, tokens)
        self._salience = program(selector.salience, features)

    def __call__(self, article: Tokens) -> Reading:
        opening = article.first(self._limit)
        distinct, index = tf.unique(opening.words.values)
        forms = padded(opening.words, tf.gather(word_forms(distinct), index), self._limit)
        first_edges = in_fixed_batches(
            self._edges, (*self._encode(opening), forms), self._batch_size
        )
        run_ins = find_run_ins(opening, first_edges)
        read = positions(article.words) < self._limit
        starts, doubtful = (
            tf.tensor_scatter_nd_update(tf.zeros_like(read), tf.where(read), x) for x in run_ins
        )
        article, origin = with_full_stops(article, starts)

        ids, lengths = self._encode(article)
        features = word_features(article.words, self._limit)
        edges = tf.cond(
            tf.reduce_any(starts),
            lambda: in_fixed_batches(self._edges, (ids, lengths, features.form), self._batch_size),
            lambda: first_edges,
        )
        salience = in_fixed_batches(self._salience, (ids, lengths, features), self._batch_size)
        clauses = find_clauses(article, self._limit)
        doubts = padded(article.words, tf.cast(tf.gather(doubtful, origin), tf.int32), self._limit)
        so_far = tf.cumsum(doubts, 1)
        in_doubt = so_far > tf.gather(so_far - doubts, clauses.first, batch_dims=1)
        clauses = clauses._replace(sound=clauses.sound & ~in_doubt)
        length = self._dials.length_scale * tf.math.expm1(salience.log_length)
        return Reading(article, ids, lengths, clauses, features, salience, edges, length)

    def _encode(self, article: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
        source = self._codec.encode_source(article.words, self._limit)
        return padded(source, source.values, self._limit), tf.cast(source.row_lengths(), tf.int32)
