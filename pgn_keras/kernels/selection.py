"""The largest few of a vocabulary-sized row."""

import math

import tensorflow as tf

from pgn_keras.kernels.products import Product, multiply
from pgn_keras.kernels.tensors import LOG_ZERO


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


def best_log_probs(
    projection: Product, features: tf.Tensor, count: int, probe_ids: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
    """Parts of log_softmax(projection(features)), for features [R, D].

    Returns the `count` largest and their ids, [R, count], and those at `probe_ids`, [R, P].
    """
    # The bias is added by each reader of this [R, V], so that the sum is never written out.
    unbiased, bias = multiply(features, projection.matrix), projection.bias
    logits, ids = top_k(unbiased, bias, min(count, unbiased.shape[1]))
    largest = logits[:, :1]
    sums = tf.reduce_sum(tf.exp(unbiased - largest + bias), -1, keepdims=True)
    log_sum = largest + tf.math.log(sums)
    missing = [[0, 0], [0, count - ids.shape[-1]]]
    best = tf.pad(logits - log_sum, missing, constant_values=LOG_ZERO), tf.pad(ids, missing)
    if probe_ids is None:
        return *best, None
    return *best, tf.gather(unbiased, probe_ids, batch_dims=1) - log_sum + tf.gather(
        bias, probe_ids
    )
