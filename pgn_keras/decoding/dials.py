"""The settings that a graph reads as it runs, so that trying another needs no compilation."""

from typing import Any, NamedTuple, Self

import tensorflow as tf

from pgn_keras.settings.config import Config


class Dials(NamedTuple):
    """Fields of `Config`: plain numbers, or variables that can be turned."""

    length_scale: Any
    copy_strictness: Any
    min_dec_steps: Any

    @classmethod
    def fixed(cls, config: Config) -> Self:
        return cls(float(config.length_scale), float(config.copy_strictness), config.min_dec_steps)

    @classmethod
    def turnable(cls, config: Config) -> Self:
        return cls(*(tf.Variable(value, trainable=False) for value in cls.fixed(config)))

    def turn_to(self, config: Config) -> None:
        for variable, value in zip(self, self.fixed(config), strict=True):
            variable.assign(value)
