"""Each kernel against automatic differentiation of its plain form."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from pgn_keras.kernels import matmul, recurrence, scan, softmax_loss
from pgn_keras.kernels.products import Product
from pgn_keras.kernels.selection import top_k
from pgn_keras.kernels.tensors import LOG_ZERO
from pgn_keras.layers.base import Dense


def normal(*shape):
    return tf.random.stateless_normal(shape, [len(shape), sum(shape)])


class Cell(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.ours, self.stock = Dense(3, bias_initializer="ones"), keras.layers.Dense(3)
        self.ours.build((None, 3))
        self.stock.build((None, 3))
        self.stranger = keras.layers.Dense(3).__call__  # Keras does not see a method's layer.
        self.stranger(tf.ones([1, 3]))


# Each maps (cell, memory, state, input, a tensor from outside) to the next state.
REPLAYED = {
    "a product used twice": lambda c, m, s, x, _: c.ours(tf.tanh(c.ours(s + x))),
    "a product and its bare weight": lambda c, m, s, x, _: c.ours(s) + x @ c.ours.kernel,
    "a stock layer": lambda c, m, s, x, _: c.stock(s * x),
    "a constant multiplied and read": lambda c, m, s, x, _: matmul(s + x, m) + m[:, :1],
    "a matrix that varies": lambda c, m, s, x, _: matmul(x, m * s),
    "an unused product": lambda c, m, s, x, _: (c.ours(s), s * x)[1],
    "a state that is forgotten": lambda c, m, s, x, _: c.ours(x),
}
PLAIN = {
    "a tensor from outside": lambda c, m, s, x, outside: c.ours(s + x) * outside,
    "a weight from outside": lambda c, m, s, x, _: c.stranger(c.ours(s + x)),
    "a random number": lambda c, m, s, x, _: c.ours(s + x) * tf.random.uniform([], 1, 1),
}


@pytest.mark.parametrize("name", REPLAYED | PLAIN)
def test_any_step_gets_the_right_gradient(name, monkeypatch):
    cell, update, replays = Cell(), (REPLAYED | PLAIN)[name], []
    backward = recurrence._Replayer._backward
    monkeypatch.setattr(
        recurrence._Replayer, "_backward", lambda *a: replays.append(1) or backward(*a)
    )
    weights = [w.value for w in (*cell.weights, *cell.stranger.__self__.weights)]

    def gradients(loop, *tensors):
        memory, first, inputs, outside = tensors

        def step(memory, state, now):
            state = tf.tanh(update(cell, memory, state, now, outside))
            return state, (state, state)  # One tensor under three names.

        with tf.GradientTape() as tape:
            tape.watch(tensors)
            last, outputs = loop(step, cell, memory, first, inputs, tf.constant(3))
            total = sum(tf.reduce_sum(tf.sin(n * x)) for n, x in enumerate((last, *outputs), 1))
        found = tape.gradient(total, [*tensors, *weights], unconnected_gradients="zero")
        return [total, *map(tf.convert_to_tensor, found)]

    def unrolled(step, _, memory, state, inputs, __):
        outputs = []
        for now in inputs[:3]:
            state, output = step(memory, state, now)
            outputs.append(output)
        return state, tf.nest.map_structure(lambda *x: tf.stack(x), *outputs)

    tensors = normal(2, 3, 3), normal(2, 1, 3), normal(4, 2, 1, 3), normal(3)
    compiled = tf.function(gradients, autograph=False, jit_compile="outside" in name)
    for ours, theirs in zip(compiled(scan, *tensors), gradients(unrolled, *tensors), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    assert bool(replays) == (name in REPLAYED)


def test_a_second_derivative_is_refused():
    cell = Cell()

    @tf.function(autograph=False)
    def curvature(inputs):
        with tf.GradientTape() as outer:
            outer.watch(inputs)
            with tf.GradientTape() as inner:
                inner.watch(inputs)
                last, _ = scan(
                    lambda _, s, x: (tf.tanh(cell.ours(s + x)), ()),
                    cell,
                    None,
                    inputs[0],
                    inputs,
                    2,
                )
            slope = inner.gradient(last, inputs)
        return outer.gradient(slope, inputs)

    with pytest.raises(LookupError, match="first gradients only"):
        curvature(normal(2, 2, 1, 3))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("real", [0, 1, 3, 4, 8, 9, 14, 21])
def test_the_fused_loss_is_the_same_however_it_is_chunked(monkeypatch, real, smoothing):
    monkeypatch.setattr(softmax_loss, "CHUNK_ROWS", 8)
    monkeypatch.setattr(softmax_loss, "_FEWEST_ROWS", 3)
    monkeypatch.setattr(softmax_loss, "_WORK_WORTH_A_BRANCH", 1)
    rng, rows, size = np.random.default_rng(real), 21, 300
    shapes = [(rows, 4), (4, size), (size,), (rows,), (rows,)]
    inputs = hidden, matrix, bias, log_gate, log_copy = [
        tf.constant(rng.normal(size=s), tf.float32) for s in shapes
    ]
    if smoothing:
        inputs, log_gate, log_copy = inputs[:3], tf.zeros(rows), tf.fill([rows], LOG_ZERO)

    def likelihood(generated, log_gate, log_copy):
        return tf.math.log(tf.exp(log_gate + generated) + tf.exp(log_copy))

    ids = tf.constant(rng.integers(size, size=rows), tf.int32)
    weights = tf.constant(
        rng.permutation(np.arange(rows) < real) * rng.uniform(0.1, 1, rows), tf.float32
    )
    tokens = softmax_loss.Tokens(hidden, (log_gate, log_copy), ids, weights, ids[:, None])

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        total, scores = softmax_loss.softmax_loss(
            Product(matrix, bias, "float32"),
            tokens,
            likelihood,
            training=real % 2,
            smoothing=smoothing,
        )
        log_probs = tf.nn.log_softmax(hidden @ matrix + bias)
        loss = -tf.math.log(
            tf.exp(log_gate + tf.gather(log_probs, ids, batch_dims=1)) + tf.exp(log_copy)
        )
        expected = tf.reduce_sum(
            weights * ((1 - smoothing) * loss - smoothing * tf.reduce_mean(log_probs, 1))
        )
        # Each row's own loss has a gradient too, under any weights.
        others = tf.where(weights > 0, tf.constant(rng.normal(size=rows), tf.float32), 0.0)
        total = 3 * total + tf.reduce_sum(others * scores.loss)
        expected = 3 * expected + tf.reduce_sum(others * loss)

    assert float(total) == pytest.approx(float(expected), rel=1e-5, abs=1e-5)
    np.testing.assert_allclose(scores.loss[weights > 0], loss[weights > 0], atol=1e-5)
    np.testing.assert_array_equal(
        scores.best_ids[weights > 0], np.argmax(log_probs[weights > 0], 1)
    )
    for ours, theirs in zip(
        tape.gradient(total, inputs), tape.gradient(expected, inputs), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.parametrize(("size", "k"), [(9, 3), (3000, 5), (3001, 5), (30_522, 14), (50_000, 1)])
def test_top_k_by_blocks_is_top_k(size, k):
    scores, bias = (
        tf.random.stateless_normal([6, size], [0, k]),
        tf.random.stateless_normal([size], [1, k]),
    )
    for ours, theirs in zip(
        top_k(scores - 50, bias, k), tf.math.top_k(scores - 50 + bias, k), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
