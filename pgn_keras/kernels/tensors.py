"""Small helpers on tensors and their shapes."""

from typing import Any

import tensorflow as tf

# Stands for log 0. It is finite, so that masked terms never make a NaN.
LOG_ZERO = -1e30


def on_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def dims(tensor: tf.Tensor) -> list[int | tf.Tensor]:
    """A tensor's sizes, as plain numbers where they are known while tracing."""
    return [
        tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(tensor.shape)
    ]


def group_sums(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """[B, I] -> the same: the sum over each position's group. A row numbers its groups below I."""
    slots = groups + tf.shape(groups)[1] * tf.range(tf.shape(groups)[0])[:, None]
    return tf.gather(tf.math.unsorted_segment_sum(values, slots, tf.size(slots)), slots)


def time_major(sequence: tf.Tensor) -> tf.Tensor:
    """[B, T, D] -> [T, B, 1, D]: each step sees what a search with a beam of one would."""
    return tf.transpose(sequence, [1, 0, 2])[:, :, None]


def batch_major(stacked: tf.Tensor) -> tf.Tensor:
    """[T, B, 1, D] -> [B, T, D]."""
    return tf.transpose(tf.squeeze(stacked, 2), [1, 0, 2])


def shaped_like(nest: Any, earlier: Any) -> Any:
    """Gives loop variables back the static shapes that tracing their update has lost."""
    return tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), nest, earlier)


def first_order(gradient: tf.Tensor | None) -> tf.Tensor | None:
    """Marks a hand-written gradient, so that differentiating it again raises an error."""
    if gradient is None:
        return None
    return tf.raw_ops.PreventGradient(
        input=gradient, message="this kernel has first gradients only"
    )
