"""The length that is asked of each summary. It is data, so one program serves any length."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from pgn_keras.settings.config import Config


class Length(NamedTuple):
    """[B] each, and 0 where it is not set."""

    sentences: tf.Tensor
    max_words: tf.Tensor

    @classmethod
    def of(cls, config: Config, batch: tf.Tensor) -> Self:
        """The settings' own, for each row of `batch`."""
        rows = tf.shape(batch)[:1]
        return cls(tf.fill(rows, config.sentences or 0), tf.fill(rows, config.max_words or 0))

    @classmethod
    def of_each(cls, configs: Sequence[Config]) -> Self:
        return cls(*(tf.constant([getattr(c, name) or 0 for c in configs]) for name in cls._fields))

    @property
    def is_set(self) -> tf.Tensor:
        return (self.sentences > 0) | (self.max_words > 0)

    @property
    def most_sentences(self) -> tf.Tensor:
        return tf.where(self.sentences > 0, self.sentences, tf.int32.max)

    @property
    def most_words(self) -> tf.Tensor:
        return tf.where(self.max_words > 0, self.max_words, tf.int32.max)

    def words_or(self, usual: tf.Tensor) -> tf.Tensor:
        return tf.where(self.max_words > 0, self.max_words, usual)


LENGTH_SPEC = Length(*[tf.TensorSpec([None], tf.int32)] * 2)
