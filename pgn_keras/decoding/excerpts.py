"""Summaries made of the article's own characters."""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline.clauses import Clauses
from data_pipeline.grouping import padded, shifted
from data_pipeline.sentences import SENTENCE_END, SENTENCE_ENDS
from data_pipeline.tokenization import Tokens, rewrite
from pgn_keras.decoding.length import Length
from pgn_keras.settings.config import Config

_CLOSERS = r"""(?:["'”’»」』)\]\s]|-rrb-|&#?\w+;)*"""
_PUNCTUATED = rf"(?s).*[{''.join(SENTENCE_ENDS)}…]{_CLOSERS}"
_LINE_BREAK = r"[\s\v]*[\n-\r\x1c-\x1e\x{85}\x{2028}\x{2029}][\s\v]*"


class Written(NamedTuple):
    """A batch of summaries, in either style."""

    summary: tf.Tensor  # [B] string
    tokens: tf.Tensor  # [B] string
    spans: tf.Tensor  # [B, None, 2]: character offsets into the article, and then -1
    joined: tf.Tensor  # [B, None] string: the sentences with several sources, and then ""
    cut_short: tf.Tensor  # [B] bool
    alternatives: tf.Tensor  # [B, None] string: other summaries, and then ""


def is_short(
    article: Tokens, clauses: Clauses, config: Config, asked: Length, usual: tf.Tensor
) -> tf.Tensor:
    """[B] bool: the text is no longer than its summary, by default of `usual` [B] words."""
    count = tf.reduce_sum(tf.cast(clauses.ends_sentence, tf.int32), 1)
    words = tf.reduce_sum(tf.where(clauses.ends_sentence, clauses.words, 0), 1)
    short = article.words.row_lengths() <= config.search_source_limit
    has_few_words = words <= asked.words_or(usual)
    has_few_words |= (asked.sentences > 0) & tf.equal(asked.max_words, 0)
    return short & has_few_words & (count <= asked.most_sentences)


def write_clauses(
    texts: tf.Tensor,
    article: Tokens,
    clauses: Clauses,
    chosen: tf.Tensor,
    whole: tf.Tensor,
    cut_short: tf.Tensor,
) -> Written:
    """Joins clauses, each closed with a full stop if it has none.

    Args:
        texts: [B] valid UTF-8.
        article: Their tokens.
        clauses: Likewise.
        chosen: [B, I] bool: the last token of each clause.
        whole: [B] bool: all of the text was chosen, so nothing is added but line breaks.
        cut_short: [B] bool: the one clause breaks off, and ends in an ellipsis.
    """
    places = tf.where(chosen)
    row, count = places[:, 0], tf.shape(texts, tf.int64)[0]
    origin = tf.cast(tf.gather(article.words.row_starts(), row), tf.int32)
    first, last = (
        origin + tf.gather_nd(clauses.first, places),
        origin + tf.cast(places[:, 1], tf.int32),
    )
    is_whole, is_cut = tf.gather(whole, row), tf.gather(cut_short, row)

    # Tokenized text has a space before each full stop. In other text, such a stop is a stray.
    words, ends = article.words.values, article.ends.values
    stop = (words == ".") & (ends > article.starts.values)
    detached = stop & (article.starts.values > shifted(ends, article.words.value_rowids(), -1, 0))
    stops, strays = (
        tf.reduce_sum(article.words.with_values(tf.cast(x, tf.int32)), 1) for x in (stop, detached)
    )
    spaced = tf.gather((stops > 0) & tf.equal(stops, strays), row)
    stray = tf.gather(detached, last) & ~spaced & ~is_whole & (last > first)
    start, end = (
        tf.gather(article.starts.values, first),
        tf.gather(ends, tf.where(stray, last - 1, last)),
    )

    # What lies beyond the last clause is dropped first, as each piece takes a copy of its text.
    needed = tf.maximum(tf.math.unsorted_segment_max(end, row, count), 0)
    openings = tf.strings.substr(texts, tf.zeros_like(needed), needed, "UTF8_CHAR")
    pieces = tf.strings.substr(tf.gather(openings, row), start, end - start, "UTF8_CHAR")
    closing = tf.where(is_cut, "… ", tf.where(is_whole, "\n", tf.where(spaced, " . ", ". ")))
    closing = tf.where(tf.strings.regex_full_match(pieces, _PUNCTUATED), " ", closing)
    closing = tf.where(is_whole & tf.equal(shifted(start, row, 1, -1), end), "", closing)
    pieces = rewrite(pieces, [(_LINE_BREAK, " ")]) + closing

    own = tf.gather(words, tf.ragged.range(first, last + 1))
    tokens = tf.strings.reduce_join(own, 1, separator=" ")
    ended = tf.strings.regex_full_match(tokens, f"(?:.* )?(?:{SENTENCE_END})(?: ''?| -r[rsc]b-)*")
    tokens += tf.where(ended, " ", tf.where(is_cut, " ... ", " . "))

    rows = tf.RaggedTensor.from_value_rowids(row, row, count, validate=False)
    summary, tokens = (
        tf.strings.strip(tf.strings.reduce_join(rows.with_values(x), 1)) for x in (pieces, tokens)
    )
    spans = padded(rows, tf.stack([start, end], 1) + 1) - 1
    no_texts = tf.zeros([count, 0], tf.string)
    return Written(summary, tokens, spans, no_texts, cut_short, no_texts)
