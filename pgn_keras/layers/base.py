"""What all of our layers share: float32 in and out, and masks."""

from typing import Any

import keras
import tensorflow as tf

from pgn_keras.kernels.products import matmul
from pgn_keras.kernels.tensors import LOG_ZERO, dims

Shape = tuple[Any, ...]

serializable = keras.saving.register_keras_serializable("pgn_keras")


class Layer(keras.layers.Layer):
    """Under mixed precision only the operands of matrix products are narrowed.

    So recurrent state, softmaxes and losses stay exact. A sublayer's name is its owner's, a dot and
    its own, which makes it unique within a model: checkpoints use these names as keys.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.supports_masking = True

    @property
    def input_dtype(self) -> str:
        return "float32"

    def add_weight(self, *arguments: Any, **options: Any) -> keras.Variable:
        return super().add_weight(*arguments, **options | {"autocast": False})

    def part(self, name: str) -> dict[str, Any]:
        """The keyword arguments of a sublayer."""
        return {"name": f"{self.name}.{name}", "dtype": self.dtype_policy}


@serializable
class Dense(Layer, keras.layers.Dense):
    """Keras's layer, with the one product that `scan` and mixed precision need to see."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.activation(matmul(inputs, self.kernel, self.bias, self.compute_dtype))

    def built_for(self, width: int) -> "Dense":
        self.build((None, width))
        return self


def embedding(name: str, size: int, width: int, initializer: Any) -> keras.layers.Embedding:
    layer = keras.layers.Embedding(size, width, initializer, name=name, dtype="float32")
    layer.build()
    return layer


def small_normal(deviation: float) -> dict[str, Any]:
    """The initializers of a kernel and its bias. One that was shared would repeat its numbers."""
    names = ("kernel_initializer", "bias_initializer")
    return {name: keras.initializers.TruncatedNormal(stddev=deviation) for name in names}


def known(ids: tf.Tensor, vocab_size: int, unk_id: int) -> tf.Tensor:
    """Ids past the vocabulary stand for an article's own words, which count as unknown."""
    return tf.where(ids < vocab_size, ids, unk_id)


def joined(*parts: tf.Tensor) -> tf.Tensor:
    """[a; b; ...]."""
    return tf.concat(parts, -1)


def mask_of(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """[B, L] and [B] -> a Keras mask, [B, L]."""
    return tf.sequence_mask(lengths, dims(ids)[1])


def or_all_real(mask: tf.Tensor | None, sequence: tf.Tensor) -> tf.Tensor:
    """A Keras mask [B, L] of `sequence`. With none, every position is real."""
    return tf.ones(dims(sequence)[:2], tf.bool) if mask is None else tf.cast(mask, tf.bool)


def reach(mask: tf.Tensor) -> tf.Tensor:
    """[B, L] -> [B]: one more than the last real position."""
    return tf.reduce_max(tf.where(mask, tf.range(1, tf.shape(mask)[1] + 1), 0), 1)


def softmax_over(scores: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
    """A softmax over the allowed positions, which is all zero where there are none."""
    return tf.where(allowed, tf.nn.softmax(tf.where(allowed, scores, LOG_ZERO)), 0.0)
