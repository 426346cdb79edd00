"""N-gram blocking on words, whether a model writes them whole or in pieces."""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline.codec import Role, extend_word_code
from pgn_keras.decoding.rules import FORBIDDEN, Rule, Search


class Words(NamedTuple):
    """The words of each hypothesis so far."""

    codes: tf.Tensor  # [B, K, T] int64, zero past `count`
    count: tf.Tensor  # [B, K]


class NoRepeatedNgram(Rule):
    def __init__(self, n: int) -> None:
        self._n = n

    def start(self, search: Search) -> Words:
        self._roles = search.codec.roles
        return no_words(tf.shape(search.source_ids)[0], search.beam_size, search.max_steps)

    def costs(self, state: Words, ids: tf.Tensor) -> tf.Tensor:
        return tf.where(would_repeat(state, ids, self._roles(ids), self._n), FORBIDDEN, 0.0)

    def advance(self, state: Words, ids: tf.Tensor) -> Words:
        return append(state, ids, self._roles(ids))


def no_words(batch_size: tf.Tensor, beam_size: int, max_steps: int) -> Words:
    codes = tf.zeros([batch_size, beam_size, max_steps], tf.int64)
    return Words(codes, tf.zeros([batch_size, beam_size], tf.int32))


def would_repeat(words: Words, ids: tf.Tensor, roles: tf.Tensor, n: int) -> tf.Tensor:
    """Which candidates [B, K, C] complete an n-gram that their hypothesis already has."""
    place, code = _last_word(words, ids, roles)
    slots = tf.range(words.codes.shape[-1])
    matches = tf.equal(words.codes[:, :, None], code[..., None])  # [B, K, C, T]
    matches &= (slots >= n - 1) & (slots < place[..., None])
    for back in range(1, min(n, words.codes.shape[-1])):
        wanted = tf.gather(words.codes, tf.maximum(place - back, 0), batch_dims=2)
        earlier = tf.pad(words.codes[..., :-back], [[0, 0], [0, 0], [back, 0]])
        matches &= tf.equal(earlier[:, :, None], wanted[..., None])
    return tf.reduce_any(matches, -1) & (roles != Role.MARKER)


def append(words: Words, ids: tf.Tensor, roles: tf.Tensor) -> Words:
    """Adds one token, [B, K], to each hypothesis."""
    place, code = _last_word(words, ids[..., None], roles[..., None])
    written = roles != Role.MARKER
    here = tf.equal(tf.range(words.codes.shape[-1]), place) & written[..., None]
    return Words(
        tf.where(here, code, words.codes), tf.where(written, place[..., 0] + 1, words.count)
    )


def _last_word(words: Words, ids: tf.Tensor, roles: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The index and the code that the last word would have with each candidate, [B, K, C]."""
    count = words.count[..., None]
    continues = (roles == Role.CONTINUATION) & (count > 0)
    so_far = tf.gather(words.codes, tf.maximum(count - 1, 0), batch_dims=2)
    code = extend_word_code(tf.where(continues, so_far, tf.constant(0, tf.int64)), ids)
    return tf.where(continues, count - 1, count), code
