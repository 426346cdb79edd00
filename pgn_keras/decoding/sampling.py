"""Random draws that depend on the seed and the article, and not on the batch that it is in."""

import tensorflow as tf

CANDIDATES = 64  # A word is drawn from this many of the likeliest.


def gumbel_noise(
    ids: tf.Tensor, lengths: tf.Tensor, samples: int, steps: int, seed: int
) -> tf.Tensor:
    """[B, steps, CANDIDATES], for sources [B, I] in which each article has `samples` rows in turn.

    The argmax of logits plus this noise is a draw from their softmax.
    """
    place = tf.range(tf.shape(ids, tf.int64)[1])
    real = tf.cast(tf.sequence_mask(lengths, tf.size(place)), tf.int64)
    # Any scrambling of the places serves to tell articles apart.
    scrambled = (place * place * 7919 + place * 104_729 + 1) % 1_000_003
    digest = tf.reduce_sum(real * (tf.cast(ids, tf.int64) + 1) * scrambled, 1)
    keys = digest * samples + tf.range(tf.size(digest, tf.int64)) % samples

    def draw(key: tf.Tensor) -> tf.Tensor:
        # XLA keeps 32 bits of each half of a seed.
        halves = tf.cast(tf.stack([key % (2**31 - 1), tf.constant(seed, tf.int64)]), tf.int32)
        return tf.random.stateless_uniform([steps, CANDIDATES], halves, 1e-20, 1, alg="philox")

    uniform = tf.map_fn(draw, keys, fn_output_signature=tf.TensorSpec([steps, CANDIDATES]))
    return tf.cast(-tf.math.log(-tf.math.log(uniform)), tf.float64)
