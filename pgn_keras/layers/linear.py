"""Matrix products, and the base class that keeps everything else in float32."""

from typing import Any

import keras
import tensorflow as tf

# Stands for log 0. It is finite, so that masked terms never make a NaN.
LOG_ZERO = -1e30


def dims(tensor: tf.Tensor) -> list[int | tf.Tensor]:
    """A tensor's sizes, as plain numbers where they are known while tracing."""
    return [
        tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(tensor.shape)
    ]


def matmul(inputs: tf.Tensor, matrix: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """A product computed in the matrix's type and returned in float32."""
    if matrix.shape.rank == 2 < inputs.shape.rank:
        # Left to broadcast, the matrix would get one gradient per row, and then their sum.
        *leading, width = dims(inputs)
        flat = matmul(tf.reshape(inputs, [-1, width]), matrix, transpose_b)
        return tf.reshape(flat, [*leading, flat.shape[1]])
    product = tf.matmul(tf.cast(inputs, matrix.dtype), matrix, transpose_b=transpose_b)
    return tf.cast(product, tf.float32)


class Product:
    """inputs -> inputs x matrix + bias, for a matrix [D, F] or one per article, [B, D, F].

    `recurrence.scan` recognizes this class and takes the matrix's gradient after the loop.
    """

    def __init__(self, matrix: tf.Tensor, bias: tf.Tensor | None = None) -> None:
        self.matrix, self.bias = matrix, bias

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = matmul(inputs, self.matrix)
        return outputs if self.bias is None else outputs + self.bias


class Block(keras.layers.Layer):
    """A layer that makes its weights when constructed and passes float32 in and out.

    Under mixed precision only the operands of matrix products are narrowed, so that recurrent
    state, softmaxes and losses stay exact. Names are dotted paths, unique within a model:
    checkpoints use them as keys.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name=name, autocast=False)

    def build(self, *_: Any) -> None:
        """Nothing is left to make on the first call."""

    def weight(self, name: str, shape: tuple[int, ...], initializer: Any) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer, autocast=False)

    def narrowed(self, tensor: tf.Tensor | keras.Variable) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(tensor), self.compute_dtype)


class Linear(Block):
    """An affine map of its concatenated arguments."""

    def __init__(
        self,
        name: str,
        input_dim: int,
        output_dim: int,
        *,
        initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        use_bias: bool = True,
    ) -> None:
        super().__init__(name)
        self.kernel = self.weight("kernel", (input_dim, output_dim), initializer)
        self.bias = self.weight("bias", (output_dim,), bias_initializer) if use_bias else None

    def product(self) -> Product:
        bias = None if self.bias is None else tf.convert_to_tensor(self.bias)
        return Product(self.narrowed(self.kernel), bias)

    def call(self, *inputs: tf.Tensor) -> tf.Tensor:
        return self.product()(tf.concat(inputs, -1))


class Embedding(Block):
    """One matrix [V, E] for both sides. Ids past the vocabulary embed as the unknown word."""

    def __init__(self, name: str, size: int, width: int, unk_id: int, initializer: Any) -> None:
        super().__init__(name)
        self.size, self.unk_id = size, unk_id
        self.matrix = self.weight("matrix", (size, width), initializer)

    def known(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.where(ids < self.size, ids, self.unk_id)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.matrix), self.known(ids))
