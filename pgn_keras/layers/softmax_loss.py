"""The vocabulary projection, its softmax and the likelihood loss, fused with their gradients.

This is two thirds of the arithmetic of a training step. Fusing it saves three things: padded
positions are never projected; the [rows, V] logits exist for one chunk at a time; and they are
neither kept for the backward pass nor computed twice, because each chunk's gradient is taken at
once. The price is that only the weighted *sum* of the losses can be differentiated.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.layers.linear import Product, matmul
from pgn_keras.layers.selection import top_k

CHUNK_ROWS = 896  # 180 MB of logits for 50,000 words.
_FEWEST_ROWS = 64
_WORK_WORTH_A_BRANCH = 2**28  # Multiplications saved, for each further size that is compiled.


class Tokens(NamedTuple):
    """One row for each target position. P(target) = exp(log_gate) P_vocab + exp(log_copy)."""

    hidden: tf.Tensor  # [R, H]
    log_gate: tf.Tensor  # [R]
    log_copy: tf.Tensor  # [R]
    ids: tf.Tensor  # [R], within the vocabulary
    weights: tf.Tensor  # [R], zero on padding
    probe_ids: tf.Tensor  # [R, P]: further words whose probability is wanted


class Scores(NamedTuple):
    """By-products, which carry no gradient and mean nothing on padding."""

    loss: tf.Tensor  # [R]: -log P(target), never smoothed
    best_ids: tf.Tensor  # [R]: the argmax of P_vocab
    best_log_probs: tf.Tensor  # [R]
    probe_log_probs: tf.Tensor  # [R, P]


class _Result(NamedTuple):
    per_row: tuple[Scores, tuple[tf.Tensor, ...]]  # With gradients of hidden, log_gate, log_copy.
    summed: tuple[tf.Tensor, ...]  # The loss, then the gradients of the matrix and the bias.


def softmax_loss(
    projection: Product, tokens: Tokens, *, training: bool, smoothing: float = 0.0
) -> tuple[tf.Tensor, Scores]:
    """sum(weights x -log P(target)), You et al. Eq. 5-6. Differentiable only when `training`."""
    real_first = tf.argsort(tf.cast(tokens.weights <= 0, tf.int32), stable=True)
    original_order = tf.math.invert_permutation(real_first)
    real_count = tf.math.count_nonzero(tokens.weights, dtype=tf.int32)
    compute = functools.partial(_chunk, projection, training, smoothing)
    work_per_row = projection.matrix.shape.num_elements()

    @tf.custom_gradient
    def run(*_: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., list[tf.Tensor]]]:
        ordered = tf.nest.map_structure(lambda x: tf.gather(x, real_first), tokens)
        per_row, (total, *d_projection) = _in_chunks(compute, ordered, real_count, work_per_row)
        scores, d_rows = tf.nest.map_structure(lambda x: tf.gather(x, original_order), per_row)

        def backward(d_total: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
            if not training:
                raise ValueError("the loss has a gradient only with training=True")
            return [tf.cast(d_total, d.dtype) * d for d in (*d_rows, *d_projection)]

        return [total, *scores], backward

    total, *scores = run(*tokens[:3], projection.matrix, projection.bias)
    return total, Scores(*map(tf.stop_gradient, scores))


def _chunk(projection: Product, training: bool, smoothing: float, tokens: Tokens) -> _Result:
    logits = projection(tokens.hidden)  # [R, V]
    size = logits.shape[1]
    largest = tf.reduce_max(logits, -1)
    log_sum = largest + tf.math.log(tf.reduce_sum(tf.exp(logits - largest[:, None]), -1))

    generated = tokens.log_gate + tf.gather(logits, tokens.ids, batch_dims=1) - log_sum
    loss = -tf.reduce_logsumexp(tf.stack([generated, tokens.log_copy]), 0)
    objective = loss
    if smoothing:
        objective = (1 - smoothing) * loss + smoothing * (log_sum - tf.reduce_mean(logits, -1))
    total = tf.reduce_sum(tokens.weights * objective)
    scores = Scores(
        loss,
        top_k(logits, 1)[1][:, 0],
        largest - log_sum,
        tf.gather(logits, tokens.probe_ids, batch_dims=1) - log_sum[:, None],
    )
    if not training:
        return _Result((scores, ()), (total,))

    # Each way of writing the target gets the gradient in proportion to its share of P(target).
    d_gate = -(1 - smoothing) * tokens.weights * tf.sigmoid(generated - tokens.log_copy)
    d_copy = -(1 - smoothing) * tokens.weights * tf.sigmoid(tokens.log_copy - generated)
    spread = smoothing * tokens.weights
    d_logits = tf.exp(logits - log_sum[:, None]) * (spread - d_gate)[:, None]
    d_logits += tf.where(tf.range(size) == tokens.ids[:, None], d_gate[:, None], 0.0)
    if smoothing:
        d_logits -= spread[:, None] / size
    d_hidden = matmul(d_logits, projection.matrix, transpose_b=True)
    narrow = functools.partial(tf.cast, dtype=projection.matrix.dtype)
    d_matrix = tf.matmul(narrow(tokens.hidden), narrow(d_logits), transpose_a=True)
    return _Result(
        (scores, (d_hidden, d_gate, d_copy)), (total, d_matrix, tf.reduce_sum(d_logits, 0))
    )


def _in_chunks(
    compute: Callable[[Tokens], _Result], tokens: Tokens, count: tf.Tensor, work_per_row: int
) -> _Result:
    """`compute` over the first `count` rows, and as few others as XLA's static shapes allow.

    A branch takes the first chunk at the smallest compiled size that fits, so that whole chunks
    can follow it.
    """
    rows = tokens.ids.shape[0]
    chunk = min(rows, CHUNK_ROWS)
    stride = max(_FEWEST_ROWS, _WORK_WORTH_A_BRANCH // work_per_row)
    sizes = [*range(stride, chunk, stride), chunk]
    capacity = math.ceil(rows / chunk) * chunk
    tokens = _padded(tokens, capacity)

    def first_chunk(size: int) -> _Result:
        per_row, summed = compute(tf.nest.map_structure(lambda x: x[:size], tokens))
        return _Result(_padded(per_row, capacity), summed)

    whole_chunks = tf.maximum(count - 1, 0) // chunk
    branch = tf.maximum(count - whole_chunks * chunk - 1, 0) // stride
    result = tf.switch_case(branch, [functools.partial(first_chunk, size) for size in sizes])
    if capacity == chunk:
        return result

    def add_chunk(start: tf.Tensor, result: _Result) -> tuple[tf.Tensor, _Result]:
        indices = tf.ensure_shape(start + tf.range(chunk), [chunk])
        per_row, summed = compute(tf.nest.map_structure(lambda x: tf.gather(x, indices), tokens))
        return start + chunk, _Result(
            tf.nest.map_structure(
                lambda old, new: tf.tensor_scatter_nd_update(old, indices[:, None], new),
                result.per_row,
                per_row,
            ),
            tf.nest.map_structure(tf.add, result.summed, summed),
        )

    return tf.while_loop(
        lambda start, _: start < count, add_chunk, (tf.gather(sizes, branch), result)
    )[1]


def _padded(nest: Any, rows: int) -> Any:
    def pad(x: tf.Tensor) -> tf.Tensor:
        return tf.pad(x, [[0, rows - x.shape[0]]] + [[0, 0]] * (x.shape.rank - 1))

    return tf.nest.map_structure(pad, nest)
