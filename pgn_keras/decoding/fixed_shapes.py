"""Runs a compiled program on any number of articles in a few shapes, since XLA compiles each."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def batch_sizes(largest: int) -> list[int]:
    return sorted({1, *(math.ceil(largest / parts) for parts in (4, 2, 1))})


def in_fixed_batches(program: Callable[..., Any], inputs: tuple[Any, ...], largest: int) -> Any:
    """`program(*inputs)`, in batches of one of the `batch_sizes`, filled out with zeros.

    Every tensor that goes in or comes out is [B, ...].
    """
    sizes = tf.constant(batch_sizes(largest))
    total = tf.shape(tf.nest.flatten(inputs)[0])[0]

    def run(index: tf.Tensor | int) -> Any:
        start = index * largest
        count = tf.minimum(total - start, largest)
        filling = tf.reduce_min(tf.where(sizes >= count, sizes, largest)) - count

        def filled(rows: tf.Tensor) -> tf.Tensor:
            batch = tf.pad(
                rows[start : start + count], [[0, filling]] + [[0, 0]] * (rows.shape.rank - 1)
            )
            return tf.ensure_shape(batch, [None, *rows.shape[1:]])

        outputs = program(*tf.nest.map_structure(filled, inputs))
        return tf.nest.map_structure(lambda rows: rows[:count], outputs)

    def array(rows: tf.Tensor) -> tf.TensorArray:
        shape = tf.TensorShape([None, *rows.shape[1:]])
        return tf.TensorArray(rows.dtype, batches, infer_shape=False, element_shape=shape).write(
            0, rows
        )

    def add(index: tf.Tensor, arrays: Any) -> tuple[tf.Tensor, Any]:
        return index + 1, tf.nest.map_structure(lambda a, x: a.write(index, x), arrays, run(index))

    batches = tf.maximum((total + largest - 1) // largest, 1)
    first = tf.nest.map_structure(array, run(0))
    _, arrays = tf.while_loop(
        lambda index, _: index < batches, add, (1, first), parallel_iterations=1
    )
    return tf.nest.map_structure(lambda a: a.concat(), arrays)
