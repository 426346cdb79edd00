"""What salience reads of each word besides the word itself, and what it learns to predict.

The work is done on the S flat tokens of a whole batch. Patterns see only the distinct words.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.grouping import (
    group_maximum,
    group_minimum,
    group_sizes,
    number_pairs,
    padded,
    positions,
    rank_in_group,
    shifted,
)
from data_pipeline.sentences import SENTENCE_END

FEATURES = 12
BUCKETS = 24  # Values of each feature.
MOST_REPEATS = 4  # A summary's use of a word is counted up to this.

_BUCKETS_PER_DOUBLING = 2.5
_CLOSER = "''?|-r[rsc]b-|[」』]"
_ENDING = r"([a-z]{3})(?:i?e?s|i?ed|ings?|e|y)$"
_STEM_LETTERS = 7
_FORMS = (r"\d+", r".*\d.*", r".+-.+", ".+ing", ".+ed", ".+ly", ".+s", r".*[\pL\pN].*", "(?s:.*)")

_matches = tf.strings.regex_full_match


class WordFeatures(NamedTuple):
    """Of the first I tokens of each article. All are int32, and 0 on padding."""

    buckets: tf.Tensor  # [B, I, FEATURES]: counts and places, each below BUCKETS
    form: tf.Tensor  # [B, I]: a number, a participle, punctuation and so on
    sentence: tf.Tensor  # [B, I]: the number of the token's sentence
    stem: tf.Tensor  # [B, I]: where the token's stem first occurs
    bigram: tf.Tensor  # [B, I]: likewise for its stem with that of the word before it
    size: tf.Tensor  # [B, I]: the words that ROUGE sees in it: 0 in ",", and 3 in "9-year-old"


class WordLabels(NamedTuple):
    """What the reference summary holds of an article's first I tokens."""

    uses: tf.Tensor  # [B, I, 3]: how often it has the stem, the bigram, and the trigram around it
    length: tf.Tensor  # [B]: its words, as ROUGE counts them


class _Grams(NamedTuple):
    """Numbers that are equal for equal n-grams of one article. N-grams skip punctuation."""

    stem: tf.Tensor  # [S]
    bigram: tf.Tensor
    trigram: tf.Tensor
    size: tf.Tensor


def sentence_starts(words: tf.RaggedTensor) -> tf.Tensor:
    """[S] bool. A sentence keeps the quotes and brackets that close it."""
    distinct, index = tf.unique(words.values)
    rows, place = words.value_rowids(), positions(words)
    ends = tf.gather(_matches(distinct, SENTENCE_END), index)
    closes = tf.gather(_matches(distinct, _CLOSER), index)
    ended = ends
    for _ in range(3):
        ended |= closes & shifted(ended, rows, -1, False)
    return tf.equal(place, 0) | (shifted(ended, rows, -1, False) & ~ended)


def word_features(words: tf.RaggedTensor, limit: int) -> WordFeatures:
    """[B, None] whole articles -> the features of their first `limit` tokens."""
    rows, place = tf.cast(words.value_rowids(), tf.int32), positions(words)
    grams = _grams(words, rows)
    starts = sentence_starts(words)
    sentences = tf.cumsum(tf.cast(starts, tf.int32)) - 1
    sentence = sentences - group_minimum(sentences, rows)
    distinct, index = tf.unique(words.values)
    counts = [
        sentence,
        group_sizes(sentences),
        place - group_minimum(place, sentences),
        group_sizes(grams.stem),
        group_sizes(grams.bigram),
        group_sizes(grams.trigram),
        group_minimum(sentence, grams.stem),
        group_maximum(sentence, grams.stem) - sentence,
        group_sizes(rows) // 16,
        tf.gather(tf.strings.length(distinct, unit="UTF8_CHAR"), index),
    ]
    kept = tf.where(place < limit)[:, 0]
    stem, bigram, sentence, form, size, place, *counts = (
        tf.gather(values, kept)
        for values in (
            *grams[:2],
            sentence,
            tf.gather(word_forms(distinct), index),
            grams.size,
            place,
            *counts,
        )
    )
    stem, bigram = tf.unique(stem).idx, tf.unique(bigram).idx
    logarithmic = _bucket(tf.stack([*counts, rank_in_group(stem), rank_in_group(bigram)], -1))
    flat = WordFeatures(
        logarithmic, form, sentence, group_minimum(place, stem), group_minimum(place, bigram), size
    )
    read = tf.RaggedTensor.from_row_lengths(
        kept, tf.minimum(words.row_lengths(), limit), validate=False
    )
    return padded(read, flat, limit)


def word_labels(words: tf.RaggedTensor, summaries: tf.RaggedTensor, limit: int) -> WordLabels:
    """The articles' and the summaries' words, both [B, None] -> what salience should predict."""
    words = words[:, :limit]
    both = tf.concat([words, summaries], 0)
    texts, count = tf.cast(both.value_rowids(), tf.int32), tf.cast(words.nrows(), tf.int32)
    grams, source_size = _grams(both, texts % count), tf.size(words.values)
    uses = tf.stack([group_sizes(gram, texts >= count) for gram in grams[:3]], -1)
    return WordLabels(
        uses=padded(words, uses[:source_size], limit),
        length=tf.reduce_sum(summaries.with_values(grams.size[source_size:]), 1),
    )


def first_tokens(nest: Any, width: int | tf.Tensor) -> Any:
    """Cuts every [B, I, ...] of a nest to `width` tokens, and leaves every [B] as it is."""
    return tf.nest.map_structure(lambda x: x[:, :width] if x.shape.rank > 1 else x, nest)


def word_forms(words: tf.Tensor) -> tf.Tensor:
    """[N] tokens -> what their spelling shows, which is all that is known of an unknown word."""
    return tf.argmax(tf.stack([_matches(words, form) for form in _FORMS]), 0, tf.int32)


def word_sizes(words: tf.Tensor) -> tf.Tensor:
    """[N] tokens -> how many runs of letters and digits each has."""
    marked = tf.strings.regex_replace(words, r"[\pL\pM\pN]+", "a")
    return tf.strings.length(tf.strings.regex_replace(marked, "[^a]+", ""))


def _grams(words: tf.RaggedTensor, articles: tf.Tensor) -> _Grams:
    """`articles` [S] says within which texts equal n-grams get equal numbers."""
    distinct, index = tf.unique(words.values)
    stems = tf.strings.regex_replace(distinct, _ENDING, r"\1")
    stems = tf.strings.regex_replace(stems, f"^([a-z]{{{_STEM_LETTERS}}})[a-z]+$", r"\1")
    stem = number_pairs(articles, tf.gather(tf.unique(stems).idx, index))
    size = tf.gather(word_sizes(distinct), index)
    counted = tf.where(size > 0)

    def neighbour(offset: int) -> tf.Tensor:
        stems, rows = (tf.gather_nd(x, counted) for x in (stem, words.value_rowids()))
        nowhere = tf.fill(tf.shape(stem), -1)
        return tf.tensor_scatter_nd_update(nowhere, counted, shifted(stems, rows, offset, -1))

    bigram = number_pairs(neighbour(-1), stem)
    return _Grams(stem, bigram, number_pairs(bigram, neighbour(1)), size)


def _bucket(counts: tf.Tensor) -> tf.Tensor:
    doublings = tf.math.log1p(tf.cast(counts, tf.float32)) / tf.math.log(2.0)
    # The offset keeps every whole count clear of a bucket's edge, where rounding would decide.
    return tf.minimum(tf.cast(doublings * _BUCKETS_PER_DOUBLING + 0.01, tf.int32), BUCKETS - 1)
