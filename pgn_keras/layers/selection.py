"""The largest few of a vocabulary-sized row."""

import math

import tensorflow as tf

from pgn_keras.layers.linear import LOG_ZERO


def top_k(scores: tf.Tensor, bias: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k(scores + bias)` of [R, V] and [V], several times faster for a large V.

    The k best entries lie in the k blocks with the largest maxima. Finding those is one vectorized
    pass, in which the sum is never written out, and leaves little for the scalar selection.
    """
    size = scores.shape[1]
    ideal = max(math.isqrt(size // k), 64)
    if size < 4 * k * ideal:
        return tf.math.top_k(scores + bias, k)
    # A width that divides V spares a padded copy of the scores.
    width = next((w for w in range(ideal, 2 * ideal) if size % w == 0), ideal)
    shape = [math.ceil(size / width), width]
    blocks = tf.reshape(tf.pad(scores, [[0, 0], [0, -size % width]]), [-1, *shape])
    biases = tf.reshape(tf.pad(bias, [[0, -size % width]], constant_values=LOG_ZERO), shape)
    maxima, chosen = tf.math.top_k(tf.reduce_max(blocks + biases, -1), k)
    finalists = tf.gather(blocks, chosen, batch_dims=1) + tf.gather(biases, chosen)
    values, places = tf.math.top_k(tf.reshape(finalists, [-1, k * width]), k)
    # This changes nothing, but XLA sorts whole rows for a top_k whose values go unread.
    values = tf.maximum(values, maxima)
    return values, tf.gather(chosen, places // width, batch_dims=1) * width + places % width
