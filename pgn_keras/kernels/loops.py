"""A loop over time that stacks its outputs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pgn_keras.kernels.tensors import shaped_like

Nest = Any


def stacking_loop(
    body: Callable[[tf.Tensor, Nest], tuple[Nest, Nest]],
    carried: Nest,
    example: Nest,
    length: int | tf.Tensor,
    steps: tf.Tensor,
    reverse: bool = False,
    differentiable: bool = False,
) -> tuple[Nest, Nest]:
    """Runs `carried, output = body(t, carried)` for each t below `steps`.

    Outputs have the shapes and types of `example`, and are stacked to [length, ...] with zeros.
    """
    stacks = tf.nest.map_structure(
        lambda x: tf.TensorArray(x.dtype, length, element_shape=x.shape), example
    )

    def iterate(count: tf.Tensor, carried: Nest, stacks: Nest) -> Nest:
        time = steps - 1 - count if reverse else count
        next_carried, output = body(time, carried)
        written = tf.nest.map_structure(lambda stack, x: stack.write(time, x), stacks, output)
        return count + 1, shaped_like(next_carried, carried), written

    _, carried, stacks = tf.while_loop(
        lambda count, *_: count < steps,
        iterate,
        (tf.constant(0), carried, stacks),
        # XLA needs a bound to set memory aside for automatic differentiation.
        maximum_iterations=length if differentiable else None,
    )
    return carried, tf.nest.map_structure(lambda stack: stack.stack(), stacks)


def at(stacks: Nest, time: tf.Tensor | int) -> Nest:
    return tf.nest.map_structure(lambda stack: tf.gather(stack, time), stacks)
