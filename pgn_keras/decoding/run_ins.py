"""Restores the full stops that pasted text lacks where a caption runs into the next sentence.

The model reads lowercased words, so its judgement is joined here with what capitals show.
"""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline import english
from data_pipeline.grouping import Segments, group_sizes, number_pairs, positions, shifted
from data_pipeline.tokenization import Tokens
from data_pipeline.word_classes import Class, among, classify
from data_pipeline.word_features import sentence_starts
from pgn_keras.layers.sentence_edges import Edges

_matches = tf.strings.regex_full_match

# Log-odds. One sure place shows that an article was pasted, and then the likely ones count too.
_SURE, _LIKELY, _CLEAR, _POSSIBLE = 1.5, 0.0, 1.0, -2.0
_CERTAIN = 100.0
_PROMPT = ("scroll", "down", "for")  # And then "video".


class RunIns(NamedTuple):
    """For each of the S flat tokens, bool."""

    starts: tf.Tensor  # A sentence starts here, with no full stop before it.
    doubtful: tf.Tensor  # One may start or end here, or may not.


def find_run_ins(article: Tokens, edges: Edges) -> RunIns:
    words, rows = article.words.values, article.words.value_rowids()
    sentences = Segments(sentence_starts(article.words))
    odds = _log_odds(article, sentences, edges)
    prompt = tf.reduce_all([shifted(words, rows, n, "") == w for n, w in enumerate(_PROMPT)], 0)
    prompt &= article.spellings.values != words
    after_prompt = shifted(prompt, rows, -len(_PROMPT) - 1, False) & (odds > -_CERTAIN)
    odds = tf.where((prompt | after_prompt) & ~sentences.starts, _CERTAIN, odds)

    pasted = group_sizes(tf.cast(rows, tf.int32), prompt | (odds > _SURE)) > 0
    doubtful = tf.where(pasted, (odds > _POSSIBLE) & (odds < _CLEAR), odds > _LIKELY)
    return RunIns(pasted & (odds > _LIKELY), doubtful | shifted(doubtful, rows, 1, False))


def _log_odds(article: Tokens, sentences: Segments, edges: Edges) -> tf.Tensor:
    """[S]: that a sentence starts unmarked at each token.

    The weights are those of a logistic regression on news whose full stops were partly removed.
    """
    words, rows = article.words.values, article.words.value_rowids()

    def before(values: tf.Tensor, beyond: object = False) -> tf.Tensor:
        return shifted(values, rows, -1, beyond)

    def after(values: tf.Tensor) -> tf.Tensor:
        return shifted(values, rows, 1, False)

    distinct, index = tf.unique(article.spellings.values)
    capital, titled, is_word = (
        tf.gather(_matches(distinct, pattern), index)
        for pattern in (r"\p{Lu}.*", r"\p{Lu}\P{Lu}*", r".*[\pL\pN%)].*")
    )
    classes = classify(words)
    quote, closer = among(classes, Class.OPENING_QUOTE), among(classes, Class.CLOSING_QUOTE)
    candidate = (
        (capital | (quote & after(capital)))
        & before((is_word & ~among(classes, Class.ATTRIBUTION)) | closer)
        & (article.starts.values > before(article.ends.values, 0))
        & ~sentences.starts
    )
    asked = tf.where(candidate & titled & (words != "i"), words, "")
    word = number_pairs(rows, tf.unique(words).idx)
    pair = number_pairs(before(word, -1), word)
    function_word, recurs = _matches(asked, english.FUNCTION_WORD), group_sizes(pair) > 1
    function_word &= ~(before(capital) & (words == "one"))  # As in "League One".
    common = (titled & (group_sizes(word, ~capital) > 0)) | _matches(asked, english.COMMON_WORD)
    places = tf.stack([tf.cast(rows, tf.int32), positions(article.words)], 1)
    opens, closes = (tf.math.log_sigmoid(tf.gather_nd(logits, places)) for logits in edges)
    evidence = (
        (0.85, before(closes, 0.0)),
        (0.7, opens),
        (3.3, function_word),
        (1.45, common & ~function_word),
        (0.7, quote),
        (-1.0, before(closer)),
        (-0.9, before(capital)),
        (-0.9, after(capital) & ~quote),
        (-1.1, recurs),
        (-1.25, recurs & before(capital)),
        # A caption often repeats the end of a sentence.
        (1.2, before(group_sizes(pair, after(words == ".")) > 0)),
        (-0.85, sentences.to_come(is_word) < 5),
    )
    odds = 2.5 + tf.add_n([weight * tf.cast(sign, tf.float32) for weight, sign in evidence])
    return tf.where(candidate, odds, -_CERTAIN)


def with_full_stops(article: Tokens, before: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
    """Adds a full stop of no width before each of the S flat tokens where `before` holds.

    Also returns, for each new token, the old one that it is or follows.
    """
    copies = 1 + tf.cast(before, tf.int32)
    origin = tf.repeat(tf.range(tf.size(before)), copies)
    added = tf.equal(origin, tf.concat([origin, [-1]], 0)[1:])
    origin -= tf.cast(added, tf.int32)
    splits = tf.gather(tf.concat([[0], tf.cumsum(copies)], 0), article.words.row_splits)
    rows = tf.RaggedTensor.from_row_splits(origin, tf.cast(splits, tf.int64), validate=False)
    here = tf.gather(article.ends.values, origin)
    fields = (
        rows.with_values(tf.where(added, stop, tf.gather(field.values, origin)))
        for field, stop in zip(article, (".", ".", here, here), strict=True)
    )
    return Tokens(*fields), origin
