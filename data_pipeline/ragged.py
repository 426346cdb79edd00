"""Ragged tensors as NumPy arrays."""

import numpy as np
import tensorflow as tf


def numpy_rows(ragged: tf.RaggedTensor) -> list[np.ndarray]:
    """[B, None] -> B arrays. `RaggedTensor.numpy` returns a matrix if they are equally long."""
    return np.split(ragged.values.numpy(), ragged.row_splits.numpy()[1:-1])
