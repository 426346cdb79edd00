"""The vocabulary projection, its softmax and the likelihood loss, fused with their gradients.

This is two thirds of the arithmetic of a training step. Fusing it saves three things: padded
positions are never projected; the [rows, V] logits exist for one chunk at a time; and they are
neither kept for the backward pass nor computed twice, because each chunk's gradient is taken at
once. That serves only the weighted *sum* of the losses. The gradient of anything else that is made
of them takes a second pass.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.kernels.products import Product, multiply
from pgn_keras.kernels.selection import top_k
from pgn_keras.kernels.tensors import dims, first_order

CHUNK_ROWS = 256  # 51 MB of logits for 50,000 words.
_FEWEST_ROWS = 128
_WORK_WORTH_A_BRANCH = 2**28  # Multiplications saved, for each further size that is compiled.

# (log P_vocab(target), *Tokens.extras) -> log P(target), row by row.
Likelihood = Callable[..., tf.Tensor]


class Tokens(NamedTuple):
    """One row for each target position."""

    hidden: tf.Tensor  # [R, H]
    extras: tuple[tf.Tensor, ...]  # [R] each
    ids: tf.Tensor  # [R], within the vocabulary
    weights: tf.Tensor  # [R], zero on padding
    probe_ids: tf.Tensor  # [R, P]: further words whose probability is wanted


class Scores(NamedTuple):
    """Only `loss` has a gradient. The others serve an argmax, and mean nothing on padding."""

    loss: tf.Tensor  # [R]: -log P(target), never smoothed, and 0 on padding
    best_ids: tf.Tensor  # [R]: the argmax of P_vocab
    best_log_probs: tf.Tensor  # [R]
    probe_log_probs: tf.Tensor  # [R, P]


class _Result(NamedTuple):
    per_row: tuple[Scores, tuple[tf.Tensor, ...]]  # With the gradients of hidden and the extras.
    summed: tuple[tf.Tensor, ...]  # The loss, then the gradient of [matrix; bias].


def softmax_loss(
    projection: Product,
    tokens: Tokens,
    likelihood: Likelihood = tf.identity,
    *,
    training: bool,
    smoothing: float = 0.0,
) -> tuple[tf.Tensor, Scores]:
    """sum(weights x -log P(target)), You et al. Eq. 6, and each row's scores.

    With `training`, the sum's gradient is made along with it. `smoothing` is for a plain softmax.
    """
    real = tokens.weights > 0
    real_first = tf.argsort(tf.cast(~real, tf.int32), stable=True)
    original_order = tf.math.invert_permutation(real_first)
    real_count = tf.math.count_nonzero(real, dtype=tf.int32)
    work_per_row = projection.matrix.shape.num_elements()
    sources = (tokens.hidden, *tokens.extras, projection.matrix, projection.bias)

    def one_pass(
        weights: tf.Tensor, smoothing: float, with_gradients: bool
    ) -> tuple[tf.Tensor, Scores, list[tf.Tensor]]:
        compute = functools.partial(_chunk, projection, likelihood, with_gradients, smoothing)
        weighted = tokens._replace(weights=weights)
        ordered = tf.nest.map_structure(lambda x: tf.gather(x, real_first), weighted)
        per_row, (total, *d_projection) = _in_chunks(compute, ordered, real_count, work_per_row)
        scores, d_rows = tf.nest.map_structure(lambda x: tf.gather(x, original_order), per_row)
        if not with_gradients:
            return total, scores, []
        d_matrix, d_bias = d_projection[0][:-1], d_projection[0][-1]
        return total, scores, [*d_rows, tf.cast(d_matrix, projection.matrix.dtype), d_bias]

    @tf.custom_gradient
    def summed(*_: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., list[tf.Tensor]]]:
        total, scores, made = one_pass(tokens.weights, smoothing, training)

        def backward(d_total: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
            gradients = made or one_pass(tokens.weights, smoothing, True)[2]
            return [first_order(tf.cast(d_total, d.dtype) * d) for d in gradients]

        return [total, *scores], backward

    total, *by_products = summed(*sources)
    scores = Scores(*map(tf.stop_gradient, by_products))

    @tf.custom_gradient
    def by_row(*_: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        def backward(upstream: tf.Tensor) -> list[tf.Tensor]:
            weights = tf.where(real, tf.convert_to_tensor(upstream), 0.0)
            return list(map(first_order, one_pass(weights, 0.0, True)[2]))

        return tf.where(real, scores.loss, 0.0), backward

    return total, scores._replace(loss=by_row(*sources))


def _chunk(
    projection: Product,
    likelihood: Likelihood,
    with_gradients: bool,
    smoothing: float,
    tokens: Tokens,
) -> _Result:
    """Written to pass over [R, V] few times: what varies by row is applied to small matrices."""
    unbiased = multiply(tokens.hidden, projection.matrix)  # [R, V]
    rows, size = dims(unbiased)

    def logits_at(ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(unbiased, ids, batch_dims=1) + tf.gather(projection.bias, ids)

    largest, best_ids = (column[:, 0] for column in top_k(unbiased, projection.bias, 1))
    exponentials = tf.exp(unbiased - largest[:, None] + projection.bias)
    sums = tf.reduce_sum(exponentials, -1)
    log_sum = largest + tf.math.log(sums)

    arguments = [logits_at(tokens.ids) - log_sum, *tokens.extras]
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        objective = loss = -likelihood(*arguments)
    if smoothing:
        mean_logit = tf.reduce_mean(unbiased, -1) + tf.reduce_mean(projection.bias)
        objective = (1 - smoothing) * loss + smoothing * (log_sum - mean_logit)
    total = tf.reduce_sum(tokens.weights * objective)
    scores = Scores(
        loss, best_ids, largest - log_sum, logits_at(tokens.probe_ids) - log_sum[:, None]
    )
    if not with_gradients:
        return _Result((scores, ()), (total,))

    d_target, *d_extras = tape.gradient(loss, arguments, tokens.weights)
    # The gradient of the logits is scale x errors: the softmax less the target's distribution.
    scale = -d_target / sums
    targets = tf.stack([tf.range(rows), tokens.ids], 1)
    errors = tf.tensor_scatter_nd_sub(exponentials, targets, (1 - smoothing) * sums)
    if smoothing:
        errors -= (smoothing / size) * sums[:, None]
    errors = tf.cast(errors, projection.matrix.dtype)
    d_hidden = multiply(errors, projection.matrix, transpose_b=True) * scale[:, None]
    # The bias is the weight of a constant input. Its row also keeps XLA from folding this transpose
    # into the product, which would then take a kernel that is half as fast.
    inputs = tf.concat([tf.transpose(tokens.hidden), tf.ones([1, rows])], 0) * scale
    d_projection = multiply(inputs, errors)  # [H + 1, V]
    return _Result((scores, (d_hidden, *d_extras)), (total, d_projection))


def _in_chunks(
    compute: Callable[[Tokens], _Result], tokens: Tokens, count: tf.Tensor, work_per_row: int
) -> _Result:
    """`compute` over the first `count` rows, and as few others as XLA's static shapes allow.

    A branch takes the first chunk at the smallest compiled size that fits, so that whole chunks
    can follow it.
    """
    rows = tokens.ids.shape[0]
    if rows is None:
        return compute(tokens)
    chunk = min(rows, CHUNK_ROWS)
    stride = max(_FEWEST_ROWS, _WORK_WORTH_A_BRANCH // work_per_row)
    sizes = [*range(stride, chunk, stride), chunk]
    capacity = math.ceil(rows / chunk) * chunk
    tokens = _padded(tokens, capacity)

    left_over = count - tf.maximum(count - 1, 0) // chunk * chunk

    # A chain of `cond`s, because XLA spends many seconds probing the operands of a `switch_case`.
    def first_chunk(size: int, *larger: int) -> tuple[tf.Tensor, _Result]:
        def at_this_size() -> tuple[tf.Tensor, _Result]:
            per_row, summed = compute(tf.nest.map_structure(lambda x: x[:size], tokens))
            return tf.constant(size), _Result(_padded(per_row, capacity), summed)

        if not larger:
            return at_this_size()
        return tf.cond(left_over <= size, at_this_size, lambda: first_chunk(*larger))

    done, result = first_chunk(*sizes)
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

    return tf.while_loop(lambda start, _: start < count, add_chunk, (done, result))[1]


def _padded(nest: Any, rows: int) -> Any:
    def pad(x: tf.Tensor) -> tf.Tensor:
        return tf.pad(x, [[0, rows - x.shape[0]]] + [[0, 0]] * (x.shape.rank - 1))

    return tf.nest.map_structure(pad, nest)
