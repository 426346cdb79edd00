"""The largest few of a vocabulary-sized row."""

import math

import tensorflow as tf

from pgn_keras.layers.linear import LOG_ZERO


def top_k(scores: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k` of [R, V], several times faster for a large V.

    The k best entries lie in the k blocks with the largest maxima. Finding those is a vectorized
    pass, and leaves little for the scalar selection.
    """
    size = scores.shape[1]
    ideal = max(math.isqrt(size // k), 64)
    if size < 4 * k * ideal:
        return tf.math.top_k(scores, k)
    # A width that divides V spares a padded copy of the scores.
    width = next((w for w in range(ideal, 2 * ideal) if size % w == 0), ideal)
    padded = tf.pad(scores, [[0, 0], [0, -size % width]], constant_values=LOG_ZERO)
    blocks = tf.reshape(padded, [-1, math.ceil(size / width), width])
    chosen = tf.sort(tf.math.top_k(tf.reduce_max(blocks, -1), k).indices)  # Ties: lowest id.
    finalists = tf.reshape(tf.gather(blocks, chosen, batch_dims=1), [-1, k * width])
    values, places = tf.math.top_k(finalists, k)
    return values, tf.gather(chosen, places // width, batch_dims=1) * width + places % width
