"""Makes what the search found end on a whole sentence, with its quotes and brackets paired."""

import tensorflow as tf

from data_pipeline import english
from data_pipeline.grouping import Segments, positions, shifted
from data_pipeline.sentences import SENTENCE_END
from data_pipeline.tokenization import Rules, rewrite
from data_pipeline.word_features import sentence_starts
from pgn_keras.decoding.length import Length

_matches = tf.strings.regex_full_match

_PAIRS = (("-lrb-", "-rrb-"), ("-lsb-", "-rsb-"), ("`", "'"), ("``", "''"))
_NO_WORD = f"{SENTENCE_END}|[,;:%]|``?|''?|-[lr][rsc]b-|{english.CLITIC}"
# CNN marks the highlights that it added to a story in this way.
_DROP_UPDATE_MARK: Rules = ((rf"(^|(?:{SENTENCE_END}) (?:''? )?)(?:new : )+", r"\1"),)


def finish(
    words: tf.RaggedTensor, stopped: tf.Tensor, asked: Length
) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Summaries [B, None] -> the same, tidied, and [B] bool: whether a limit cut each one.

    `stopped` [B] says where the model itself ended the summary.
    """
    words = _split(rewrite(_spaced(words), _DROP_UPDATE_MARK))
    rows, row = words.value_rowids(), Segments(tf.equal(positions(words), 0))
    sentences = Segments(sentence_starts(words))
    count = row.so_far(~_matches(words.values, _NO_WORD))
    fits = count <= tf.gather(asked.most_words, rows)
    wanted = row.so_far(sentences.starts) <= tf.gather(asked.most_sentences, rows)
    whole = sentences.any(_matches(words.values, SENTENCE_END)) & tf.gather(fits, sentences.last)
    # Where not one sentence is whole, an ellipsis shows that the text breaks off.
    broken = ~row.any(whole)
    kept = wanted & tf.where(broken, fits, whole)
    ellipsis = broken & kept & ~shifted(kept, rows, 1, False)

    def in_row(flags: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(words.with_values(flags), 1)

    pieces = tf.where(kept, words.values + tf.where(ellipsis, " ... ", " "), "")
    texts = tf.strings.reduce_join(words.with_values(pieces), 1)
    for opening, closing in _PAIRS:
        texts = rewrite(texts, _pairing(opening, closing))
    unfinished = ~stopped & in_row(tf.ones_like(kept)) & ~in_row(~wanted)
    return _split(texts), unfinished | in_row(wanted & ~whole)


def _spaced(words: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.reduce_join(words.with_values(words.values + " "), 1)


def _split(texts: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.split(texts)


def _pairing(opening: str, closing: str) -> Rules:
    """Closes a lone opening mark at the end of its sentence, and drops other lone marks.

    One character stands for each mark meanwhile, since a pattern cannot exclude a longer string.
    """
    lone_open, lone_close, paired_open, paired_close = "\t", "\n", "\v", "\f"
    plain = "[^\t\n\v\f]"
    possessive = [(f"s {lone_close}", "s ' ")] if closing == "'" else []
    # A full stop goes inside a quote, and outside a bracket.
    closed = rf"\1\2{paired_close}" if "'" in closing else rf"\1{paired_close}\2"
    inner = "(?: ' )?" if closing == "''" else ""
    return (
        ("^| ", "  "),  # So that neighbouring marks do not share a space.
        (f" {opening} ", lone_open),
        (f" {closing} ", lone_close),
        (f"{lone_open}({plain}*){lone_close}", rf"{paired_open}\1{paired_close}"),
        *possessive,
        (
            rf"{lone_open}({plain}*?)( (?:{SENTENCE_END}|\.\.\.) {inner})",
            paired_open + closed,
        ),
        (f"[{lone_open}{lone_close}]", " "),
        (paired_open, f" {opening} "),
        (paired_close, f" {closing} "),
        (" +", " "),
    )
