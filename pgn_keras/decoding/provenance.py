"""Finds where in its article each stretch of a searched summary stands.

It compares words alone, so it serves every architecture. T counts a summary's tokens and I the
article's.
"""

import tensorflow as tf

from data_pipeline import english
from data_pipeline.grouping import Segments, padded, positions
from data_pipeline.tokenization import Tokens
from data_pipeline.word_classes import Class, among, classify
from data_pipeline.word_features import sentence_starts


def trace_sources(words: tf.RaggedTensor, article: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
    """Matches summaries [B, None] to the articles that they were written from.

    Returns:
        The character offsets of each copied stretch, [B, None, 2] and then -1; and for each flat
        word, whether its sentence has stretches from more than one of the article's.
    """
    count = tf.size(words.values)
    numbers = tf.unique(tf.concat([words.values, article.words.values], 0)).idx + 1
    own = Segments(sentence_starts(words))
    # "The" or a comma is in most sentences, and is no sign of copying from any.
    telling = ~tf.strings.regex_full_match(
        words.values, rf"{english.FUNCTION_WORD}|{english.CLITIC}|[^\pL\pN]+|-[lr][rsc]b-"
    )
    telling |= among(classify(words.values), Class.NEGATION)
    theirs, place = Segments(sentence_starts(article.words)), positions(article.words)
    origin = tf.range(tf.size(place)) - place
    source, first, last, starts, ends = padded(
        article.words,
        (
            numbers[count:],
            theirs.first - origin,
            theirs.last - origin,
            article.starts.values,
            article.ends.values,
        ),
    )
    summary, sentence, evidence = padded(words, (numbers[:count], own.index + 1, telling))
    matches = tf.equal(summary[..., None], source[:, None]) & (summary > 0)[..., None]  # [B, T, I]

    # A sentence is traced to one source sentence if any holds all of its telling words.
    running = tf.cumsum(tf.cast(matches, tf.int32), 2)
    before = running - tf.cast(matches, tf.int32)
    held = tf.gather(running, last, axis=2, batch_dims=1) > tf.gather(
        before, first, axis=2, batch_dims=1
    )
    together = tf.cast(tf.equal(sentence[..., None], sentence[:, None]), tf.float32)
    needed = evidence & tf.reduce_any(matches, 2)
    missing = together @ tf.cast(needed[..., None] & ~held, tf.float32)
    fit = together @ tf.cast(held, tf.float32) - _FAR * missing
    home = tf.equal(first[:, None], tf.gather(first, tf.argmax(fit, 2), batch_dims=1)[..., None])
    matches &= home | (tf.reduce_min(missing, 2, keepdims=True) > 0)

    # Each word belongs to the longest stretch that passes through it.
    reach = 2 * (_run_lengths(matches) + _run_lengths(matches[:, ::-1, ::-1])[:, ::-1, ::-1])
    position = tf.argmax(reach + tf.cast(home & matches, tf.int32), 2, tf.int32)

    flat = tf.stack([tf.cast(words.value_rowids(), tf.int32), positions(words)], 1)
    start, end, source_sentence = (
        tf.gather_nd(tf.gather(x, position, batch_dims=1), flat) for x in (starts, ends, first)
    )
    copied, position = (tf.gather_nd(x, flat) for x in (tf.reduce_any(matches, 2), position))

    def previous(values: tf.Tensor) -> tf.Tensor:
        return tf.concat([values[:1], values[:-1]], 0)

    continues = copied & previous(copied) & tf.equal(position, previous(position) + 1)
    stretches = Segments(own.starts | ~continues)
    heads = stretches.starts & stretches.any(copied & telling)
    spans = tf.stack([start, tf.gather(end, stretches.last)], 1)[heads]
    rows = tf.RaggedTensor.from_value_rowids(
        spans, words.value_rowids()[heads], words.nrows(), validate=False
    )
    one_source = tf.gather(
        tf.math.unsorted_segment_max(tf.where(heads, source_sentence, -1), own.index, count),
        own.index,
    )
    return padded(rows, spans + 1) - 1, own.any(heads & tf.not_equal(source_sentence, one_source))


_FAR = 1e4


def _run_lengths(matches: tf.Tensor) -> tf.Tensor:
    """[B, T, I] -> how many matches in a row end at each, by doubling the reach."""
    lengths = tf.cast(matches, tf.int32)
    for reach in (1, 2, 4, 8, 16, 32, 64):
        earlier = tf.pad(lengths, [[0, 0], [reach, 0], [reach, 0]])[:, :-reach, :-reach]
        lengths += tf.where(tf.equal(lengths, reach), earlier, 0)
    return lengths
