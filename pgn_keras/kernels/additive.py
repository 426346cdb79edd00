"""The scores of additive attention, with a fast gradient for a single query."""

from collections.abc import Callable

import tensorflow as tf

from pgn_keras.kernels import tensors
from pgn_keras.kernels.tensors import dims, first_order


def additive_scores(
    keys: tf.Tensor, queries: tf.Tensor, vector: tf.Tensor, *covered: tf.Tensor
) -> tf.Tensor:
    """v . tanh(key_i + query + w_c coverage_i), Nie et al. Eq. 9.

    Args:
        keys: [B, I, A].
        queries: [B, N, A].
        vector: v, [A].
        covered: Nothing, or the coverage [B, N, I] and w_c [A].

    Returns:
        [B, N, I].
    """
    if queries.shape[1] == 1:
        return _score_one_query(keys, queries, vector, *covered)
    if tensors.on_gpu():
        return _score_queries(keys, queries, vector, *covered)
    # Two articles at a time, so that their [2, N, I, A] tanh stays in the CPU's cache.
    batch_size, count, _ = dims(queries)
    size = 2 - batch_size % 2
    parts = [
        tf.reshape(x, [batch_size // size, size, *dims(x)[1:]])
        for x in (keys, queries, *covered[:1])
    ]
    scores = tf.map_fn(
        lambda part: _score_queries(part[0], part[1], vector, *part[2:], *covered[1:]),
        parts,
        fn_output_signature=tf.float32,
    )
    return tf.reshape(scores, [batch_size, count, dims(keys)[1]])


def _score_queries(
    keys: tf.Tensor, queries: tf.Tensor, vector: tf.Tensor, *covered: tf.Tensor
) -> tf.Tensor:
    coverage = (covered[0][..., None], covered[1]) if covered else ()
    activations = _activations(keys[:, None], queries[:, :, None], *coverage)  # [B, N, I, A]
    vectors = tf.broadcast_to(vector, dims(queries))[:, :, None]
    return tf.matmul(vectors, activations, transpose_b=True)[:, :, 0]


def _activations(keys: tf.Tensor, queries: tf.Tensor, *covered: tf.Tensor) -> tf.Tensor:
    features = keys + queries
    return tf.tanh(features + covered[0] * covered[1] if covered else features)


@tf.custom_gradient
def _score_one_query(
    keys: tf.Tensor, query: tf.Tensor, vector: tf.Tensor, *covered: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
    """Automatic differentiation writes out five more [B, I, A] tensors and sums each slowly.

    Here the backward pass has only the tanh and its slope, and every sum is a matrix product.
    """
    transposed = (tf.linalg.matrix_transpose(covered[0]), covered[1]) if covered else ()
    activations = _activations(keys, query, *transposed)  # [B, I, A]

    def dot_each_row(matrix: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.broadcast_to(row, dims(query)), matrix, transpose_b=True)  # [B, 1, I]

    def gradients(upstream: tf.Tensor) -> list[tf.Tensor]:
        slope = 1 - tf.square(activations)
        d_keys = tf.linalg.matrix_transpose(upstream) * slope * vector
        d_vector = tf.reduce_sum(upstream @ activations, [0, 1])
        if not covered:
            return [d_keys, upstream @ slope * vector, d_vector]
        coverage, coverage_vector = covered
        both = tf.concat([upstream, upstream * coverage], 1) @ slope * vector  # [B, 2, A]
        d_coverage = upstream * dot_each_row(slope, vector * coverage_vector)
        return [d_keys, both[:, :1], d_vector, d_coverage, tf.reduce_sum(both[:, 1], 0)]

    def backward(upstream: tf.Tensor) -> list[tf.Tensor]:
        return list(map(first_order, gradients(tf.convert_to_tensor(upstream))))

    return dot_each_row(activations, vector), backward
