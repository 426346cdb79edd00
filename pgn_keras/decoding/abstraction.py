"""The abstractive style: from articles to the beam search, and from what it finds to text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.batching import padded_width
from data_pipeline.clauses import find_clauses
from data_pipeline.detokenization import spell
from data_pipeline.grouping import Segments, padded
from data_pipeline.tokenization import Tokens
from data_pipeline.word_features import sentence_starts
from pgn_keras.decoding.alternatives import write_alternatives
from pgn_keras.decoding.beam_search import BeamSearch, Guide
from pgn_keras.decoding.copying import LOST, route
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.excerpts import Written, is_short, write_clauses
from pgn_keras.decoding.extraction import choose
from pgn_keras.decoding.finishing import finish
from pgn_keras.decoding.fixed_shapes import in_fixed_batches
from pgn_keras.decoding.hypotheses import Found, by_row
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.provenance import trace_sources
from pgn_keras.decoding.reading import Reading
from pgn_keras.decoding.rules import Rule
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.settings.config import Config


class Searched(NamedTuple):
    """What the search read and found, before any tidying. The report replays it."""

    mean_log_prob: tf.Tensor  # [B]
    mean_p_gen: tf.Tensor  # [B]
    source_ids: tf.RaggedTensor
    positions: tf.RaggedTensor  # Of each of those among the ids of the article.
    hints: tf.RaggedTensor  # [B, None, E], where E is 0 without salience
    summary_ids: tf.RaggedTensor
    summary_words: tf.RaggedTensor


class Abstractor:
    def __init__(
        self,
        model: SummarizationModel,
        config: Config,
        compiled: bool,
        dials: Dials,
        rules: Sequence[Rule],
    ) -> None:
        self._model, self._config, self._dials = model, config, dials
        self._search = BeamSearch(model, config, compiled, dials, rules).search_all
        # The plan would break a user's rules, and what they charge is no sign of being lost.
        self._falls_back = not rules

    def __call__(
        self,
        texts: tf.Tensor,
        article: Tokens,
        source: tf.RaggedTensor,
        reading: Reading | None,
        asked: Length,
    ) -> tuple[Written, Searched]:
        """`source` holds the ids of `article`, and `reading` is None without salience."""
        config = self._config
        lengths = tf.cast(source.row_lengths(), tf.int32)
        if not config.keeps_sentences_whole:
            return self._write(article, source, reading, asked, lengths)

        if reading is None:
            clauses, usual = (
                find_clauses(article, config.search_source_limit),
                self._dials.min_dec_steps,
            )
        else:
            clauses, usual = reading.clauses, tf.cast(reading.length, tf.int32)
        short = is_short(article, clauses, config, asked, usual)
        written, searched = self._write(
            article, source, reading, asked, tf.where(short, 0, lengths)
        )
        chosen = clauses.ends_sentence & short[:, None]
        whole = write_clauses(texts, article, clauses, chosen, short, tf.zeros_like(short))
        # In each row, one of the two is empty.
        width = tf.maximum(tf.shape(written.spans)[1], tf.shape(whole.spans)[1])
        spans = [
            tf.pad(x, [[0, 0], [0, width - tf.shape(x)[1]], [0, 0]], constant_values=-1)
            for x in (written.spans, whole.spans)
        ]
        return written._replace(
            summary=written.summary + whole.summary,
            tokens=written.tokens + whole.tokens,
            spans=tf.maximum(*spans),
        ), searched

    def _write(
        self,
        article: Tokens,
        source: tf.RaggedTensor,
        reading: Reading | None,
        asked: Length,
        lengths: tf.Tensor,
    ) -> tuple[Written, Searched]:
        config = self._config
        if reading is None:
            (found, shortlist), ids, lengths, positions, hints = self._search_source(
                source, lengths, asked
            )
        else:
            (found, shortlist), ids, lengths, positions, hints = self._search_excerpt(
                reading, lengths > 0, asked
            )
        summary_ids = tf.RaggedTensor.from_tensor(found.ids, found.lengths)
        words = self._model.codec.decode(summary_ids, source, article.words)
        ids, positions, hints = (
            tf.RaggedTensor.from_tensor(x, lengths) for x in (ids, positions, hints)
        )
        searched = Searched(
            found.mean_log_prob, found.mean_p_gen, ids, positions, hints, summary_ids, words
        )

        cut_short = ~found.stopped & (lengths > 0)
        if config.keeps_sentences_whole:
            words, cut_short = finish(words, found.stopped, asked)
        pieces = spell(words, article)
        spans, joined = trace_sources(words, article.first(config.search_source_limit))
        sentences = Segments(sentence_starts(words))
        marked = tf.gather(joined, sentences.heads)
        texts = tf.strings.strip(tf.strings.reduce_join(sentences.rows(pieces), 1))[marked]
        row = tf.gather(words.value_rowids(), sentences.heads)[marked]
        summary = tf.strings.strip(tf.strings.reduce_join(words.with_values(pieces), 1))
        return Written(
            summary=summary,
            tokens=tf.strings.reduce_join(words, 1, separator=" "),
            spans=spans,
            joined=padded(
                tf.RaggedTensor.from_value_rowids(texts, row, words.nrows(), validate=False), texts
            ),
            cut_short=cut_short,
            alternatives=write_alternatives(
                shortlist, summary, article, source, self._model.codec, config, asked
            ),
        ), searched

    def _search_source(
        self, source: tf.RaggedTensor, lengths: tf.Tensor, asked: Length
    ) -> tuple[tuple[Found, Any], *tuple[tf.Tensor, ...]]:
        limit = self._config.search_source_limit

        def search(ids: tf.Tensor, lengths: tf.Tensor, asked: Length) -> tuple[Found, Any]:
            return self._search(
                ids[:, : padded_width(tf.reduce_max(lengths), limit)], lengths, asked
            )

        ids = padded(source, source.values, limit)
        found = in_fixed_batches(search, (ids, lengths, asked), self._config.decode_batch_size)
        positions = tf.broadcast_to(tf.range(limit), tf.shape(ids))
        return found, ids, lengths, positions, tf.zeros([tf.size(lengths), limit, 0])

    def _search_excerpt(
        self, reading: Reading, wanted: tf.Tensor, asked: Length
    ) -> tuple[tuple[Found, Any], *tuple[tf.Tensor, ...]]:
        config, selector = self._config, self._model.selector
        assert selector is not None
        usable = reading.clauses.prose & wanted[:, None]
        planned = choose(reading, asked, ~wanted).taken
        excerpt = selector.excerpt(
            reading.ids, usable, reading.features.sentence, reading.salience, planned
        )
        guide = Guide(excerpt.hints, route(reading, excerpt, planned))
        found, shortlist = in_fixed_batches(
            self._search, (excerpt.ids, excerpt.lengths, asked, guide), config.decode_batch_size
        )
        if self._falls_back:
            found = _unless_lost(found, reading, planned)
            if shortlist:
                shortlist = shortlist._replace(
                    lengths=tf.where(shortlist.cost > LOST, 0, shortlist.lengths)
                )
        return (found, shortlist), *excerpt


def _unless_lost(found: Found, reading: Reading, planned: tf.Tensor) -> Found:
    """Where the search strayed far from the article, the plan's own sentences stand in for it."""
    clauses, limit = reading.clauses, found.ids.shape[1]
    whole = tf.gather(planned, clauses.first, batch_dims=1) & clauses.prose
    plan = tf.ragged.boolean_mask(reading.ids, whole)
    lengths, zeros = tf.cast(plan.row_lengths(), tf.int32), tf.zeros_like(found.cost)
    ids = padded(plan, plan.values, limit)
    copied = Found(ids, tf.minimum(lengths, limit), zeros, zeros, lengths <= limit, zeros)
    return by_row(found.cost > LOST, copied, found)
