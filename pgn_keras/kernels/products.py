"""Matrix products in a layer's own precision, which `scan` can watch."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.kernels.tensors import dims


class Product(NamedTuple):
    """inputs -> inputs x matrix + bias, for a matrix [D, F] or one per article, [B, D, F]."""

    matrix: Any  # A tensor or a Keras variable.
    bias: Any
    dtype: str  # What the operands are narrowed to.

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = multiply(inputs, self.prepared().matrix)
        return outputs if self.bias is None else outputs + tf.convert_to_tensor(self.bias)

    def prepared(self) -> "Product":
        """With its variables read and narrowed, which a loop should do only once."""
        bias = None if self.bias is None else tf.convert_to_tensor(self.bias)
        return Product(tf.cast(tf.convert_to_tensor(self.matrix), self.dtype), bias, self.dtype)


Watcher = Callable[[Product, tf.Tensor], tf.Tensor]

_watcher: ContextVar[Watcher] = ContextVar("watcher", default=Product.__call__)


def matmul(inputs: tf.Tensor, matrix: Any, bias: Any = None, dtype: str = "float32") -> tf.Tensor:
    """inputs x matrix + bias, multiplied in `dtype` and returned in float32.

    Within `scan`, the gradients of a weight or a constant are taken once, after the loop.
    """
    return _watcher.get()(Product(matrix, bias, dtype), inputs)


@contextlib.contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Within the block, `watcher` answers each call of `matmul`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def multiply(inputs: tf.Tensor, matrix: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """A product computed in the matrix's type and returned in float32."""
    if matrix.shape.rank == 2 < inputs.shape.rank:
        # Left to broadcast, the matrix would get one gradient per row, and then their sum.
        *leading, width = dims(inputs)
        flat = multiply(tf.reshape(inputs, [-1, width]), matrix, transpose_b)
        return tf.reshape(flat, [*leading, flat.shape[1]])
    product = tf.matmul(tf.cast(inputs, matrix.dtype), matrix, transpose_b=transpose_b)
    return tf.cast(product, tf.float32)
