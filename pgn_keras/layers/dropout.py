"""Dropout that is cheap under XLA on a CPU."""

from typing import Any

import keras
import tensorflow as tf

from pgn_keras.layers.base import serializable


@serializable
class Dropout(keras.layers.Dropout):
    """Keras leaves the generator's algorithm to XLA, whose choice is ten times slower on a CPU."""

    def __init__(self, rate: float, **options: Any) -> None:
        super().__init__(rate, **options | {"dtype": "float32"})

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not (training and self.rate):
            return inputs
        seed = tf.cast(self.seed_generator.next(), tf.int32)
        return tf.nn.experimental.stateless_dropout(inputs, self.rate, seed, rng_alg="philox")
