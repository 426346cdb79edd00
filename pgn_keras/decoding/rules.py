"""Rules of the beam search: what a next word costs, beside its log-probability."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.codec import Codec
from data_pipeline.sentences import SENTENCE_END

FORBIDDEN = 1e30

_Test = Callable[[tf.Tensor], tf.Tensor]


class Search(NamedTuple):
    """What a rule may know of the search that it joins."""

    source_ids: tf.Tensor  # [B, I]: with salience, of the excerpt
    source_lengths: tf.Tensor  # [B]
    beam_size: int
    max_steps: int
    codec: Codec

    def zeros(self, dtype: tf.DType = tf.int32) -> tf.Tensor:
        """[B, K]: one for each hypothesis."""
        return tf.zeros([tf.shape(self.source_ids)[0], self.beam_size], dtype)

    def matching(self, pattern: str) -> _Test:
        """A function that tells the ids of the vocabulary's words that match all of `pattern`."""
        with tf.init_scope():  # XLA cannot match strings.
            table = tf.pad(tf.strings.regex_full_match(self.codec.units, pattern), [[0, 1]])
        return lambda ids: tf.gather(table, tf.minimum(ids, self.codec.size))


class Rule(abc.ABC):
    """Charges for candidates. Its methods are compiled by XLA, so they can use no strings.

    Its state is a nest of [B, K, ...] tensors, which the search keeps with the hypotheses.

    >>> class NoDigits(Rule):
    ...     def start(self, search):
    ...         self.has_digit = search.matching(".*[0-9].*")
    ...     def costs(self, state, ids):
    ...         return tf.where(self.has_digit(ids), FORBIDDEN, 0.0)
    """

    def start(self, search: Search) -> Any:
        """Returns the first state. It may set attributes, as each search copies the rule."""
        return ()

    @abc.abstractmethod
    def costs(self, state: Any, ids: tf.Tensor) -> tf.Tensor:
        """Candidates [B, K, C] -> what each loses, in nats, or FORBIDDEN."""

    def advance(self, state: Any, ids: tf.Tensor) -> Any:
        """The state after one more token, [B, K]."""
        return state


class Punctuation(NamedTuple):
    ends: _Test
    closes: _Test

    @classmethod
    def of(cls, search: Search) -> "Punctuation":
        return cls(search.matching(SENTENCE_END), search.matching("''?|-r[rsc]b-"))

    def look_up(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Whether each id ends a sentence, and whether it closes a quote or a bracket."""
        return self.ends(ids), self.closes(ids)


class NoUnknownWord(Rule):
    def start(self, search: Search) -> None:
        self._unk_id = search.codec.unk_id

    def costs(self, state: tuple[()], ids: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.equal(ids, self._unk_id), FORBIDDEN, 0.0)


class _Sentences(NamedTuple):
    count: tf.Tensor  # [B, K]
    ended: tf.Tensor  # [B, K]: no word has followed the last one


class WholeSentences(Rule):
    """A summary stops only after a sentence, and after the last if their number is given."""

    def __init__(self, sentences: tf.Tensor) -> None:
        self._fewest = tf.maximum(sentences, 1)[:, None]

    def start(self, search: Search) -> _Sentences:
        self._punctuation, self._stop_id = Punctuation.of(search), search.codec.stop_id
        return _Sentences(search.zeros(), search.zeros(tf.bool))

    def costs(self, state: _Sentences, ids: tf.Tensor) -> tf.Tensor:
        may_stop = state.ended & (state.count >= self._fewest)
        return tf.where(tf.equal(ids, self._stop_id) & ~may_stop[..., None], FORBIDDEN, 0.0)

    def advance(self, state: _Sentences, ids: tf.Tensor) -> _Sentences:
        ends, closes = self._punctuation.look_up(ids)
        count = state.count + tf.cast(ends & ~state.ended, tf.int32)
        return _Sentences(count, ends | (closes & state.ended))
