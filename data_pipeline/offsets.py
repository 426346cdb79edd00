"""Where in its text each token stands.

Tokenizing moves, adds and drops blanks, but keeps every other character in order. So the n-th
visible character of the tokens is the n-th visible character of the text.
"""

import numpy as np
import tensorflow as tf

# Ranges of code points, both ends included.
LINE_BREAKS = ((0x0A, 0x0A), (0x0D, 0x0D), (0x85, 0x85), (0x2028, 0x2029))
JOINERS = ((0xAD, 0xAD), (0x2060, 0x2060), (0xFEFF, 0xFEFF))  # Soft hyphen and the like.
SPACES = (
    *((0x00, 0x09), (0x0B, 0x20), (0x7F, 0xA0), (0x1680, 0x1680), (0x2000, 0x200B)),
    *((0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000)),
)
_INVISIBLE = (*LINE_BREAKS, *JOINERS, *SPACES)


def any_in(ranges: tuple[tuple[int, int], ...]) -> str:
    """A pattern for one character of `ranges`."""
    return "[" + "".join(rf"\x{{{low:x}}}-\x{{{high:x}}}" for low, high in ranges) + "]"


def locate(texts: tf.Tensor, spellings: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[B] texts and their S tokens -> each one's first character and the one past its last, [S].

    A token with no visible character is empty, at the end of the one before it.
    """
    characters = tf.strings.unicode_decode(texts, "UTF-8")
    table = _visibility()
    visible = tf.gather(table, tf.minimum(characters.values, len(table) - 1))
    places = tf.cast(tf.where(visible)[:, 0], tf.int32)
    distinct, index = tf.unique(spellings.values)
    shown = tf.strings.regex_replace(distinct, any_in(_INVISIBLE), "")
    sizes = tf.gather(tf.strings.length(shown, unit="UTF8_CHAR"), index)
    counted = tf.cumsum(sizes)
    origin = tf.gather(tf.cast(characters.row_starts(), tf.int32), spellings.value_rowids())
    ends = tf.maximum(tf.gather(tf.concat([[0], places + 1], 0), counted) - origin, 0)
    starts = tf.gather(tf.concat([places, [0]], 0), counted - sizes) - origin
    return tf.where(sizes > 0, starts, ends), ends


def _visibility() -> np.ndarray:
    """By code point. The last entry stands for all higher ones."""
    table = np.ones(max(high for _, high in _INVISIBLE) + 2, bool)
    for low, high in _INVISIBLE:
        table[low : high + 1] = False
    return table
