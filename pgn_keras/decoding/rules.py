"""Rules of the beam search: what a next word costs, beside its log-probability."""

import abc
from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.codec import Codec
from data_pipeline.sentences import SENTENCE_END

FORBIDDEN = 1e30


class Rule(abc.ABC):
    """Its state is a nest of [B, K, ...] tensors, which the search keeps with the hypotheses."""

    @abc.abstractmethod
    def start(self, batch_size: tf.Tensor, beam_size: int) -> Any: ...

    @abc.abstractmethod
    def costs(self, state: Any, ids: tf.Tensor) -> tf.Tensor:
        """Candidates [B, K, C] -> what each loses, in nats."""

    @abc.abstractmethod
    def advance(self, state: Any, ids: tf.Tensor) -> Any:
        """The state after one more token, [B, K]."""


class Punctuation(NamedTuple):
    """[V] bool each."""

    ends: tf.Tensor
    closers: tf.Tensor

    @classmethod
    def of(cls, codec: Codec) -> "Punctuation":
        patterns = (SENTENCE_END, "''?|-r[rsc]b-")
        with tf.init_scope():  # XLA cannot match strings.
            return cls(*(tf.strings.regex_full_match(codec.units, p) for p in patterns))

    def look_up(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Whether each id ends a sentence, and whether it closes a quote or a bracket."""
        known = tf.where(ids < self.ends.shape[0], ids, 0)
        return tf.gather(self.ends, known), tf.gather(self.closers, known)


class _Sentences(NamedTuple):
    count: tf.Tensor  # [B, K]
    ended: tf.Tensor  # [B, K]: no word has followed the last one


class WholeSentences(Rule):
    """A summary stops only after a sentence, and after the last if their number is given."""

    def __init__(self, punctuation: Punctuation, stop_id: int, sentences: int | None) -> None:
        self._punctuation, self._stop_id, self._sentences = punctuation, stop_id, sentences

    def start(self, batch_size: tf.Tensor, beam_size: int) -> _Sentences:
        count = tf.zeros([batch_size, beam_size], tf.int32)
        return _Sentences(count, count > 0)

    def costs(self, state: _Sentences, ids: tf.Tensor) -> tf.Tensor:
        may_stop = state.ended & (state.count >= (self._sentences or 1))
        return tf.where(tf.equal(ids, self._stop_id) & ~may_stop[..., None], FORBIDDEN, 0.0)

    def advance(self, state: _Sentences, ids: tf.Tensor) -> _Sentences:
        ends, closes = self._punctuation.look_up(ids)
        count = state.count + tf.cast(ends & ~state.ended, tf.int32)
        return _Sentences(count, ends | (closes & state.ended))
