"""The fast forms, forward and gradient, against the plain ones."""

import numpy as np
import pytest
import tensorflow as tf

from pgn_keras.layers import softmax_loss
from pgn_keras.layers.attention import DecoderAttention
from pgn_keras.layers.linear import LOG_ZERO, Product
from pgn_keras.layers.selection import top_k
from tests import small_models
from tests.plain import PlainModel


@pytest.mark.parametrize(
    "settings",
    [
        {"recon": "idf"},
        {"recon": "embedding", "coverage": True, "cov_loss_wt": 0.7},
        {"recon": "sequence"},
        {"recon": "idf", "pointer_gen": False, "tie_embeddings": True},
        {"decoder_attention": True},
        {"multi_hop": True},
        {"recon": "idf", "decoder_attention": True, "multi_hop": True, "coverage": True},
        {"model": "leafnats", "recon": "idf"},
    ],
    ids=str,
)
def test_losses_and_gradients_agree_with_the_papers(settings):
    objective = small_models.build(**settings)
    config, batch = objective.config, small_models.encode(objective, rows=4)
    measures, gradients = small_models.losses_and_gradients(objective, batch)

    plain, total = PlainModel(objective), 0
    shares = {
        "loss": 1,
        "coverage_loss": config.cov_loss_wt,
        "recon_loss": config.reconstruction_weight,
    }
    with tf.GradientTape() as tape:
        tape.watch(plain.weights)
        for row in range(len(small_models.PAIRS)):
            source = batch.source_ids[row, : batch.source_lengths[row]].numpy().tolist()
            target = batch.target_ids[row, : batch.target_lengths[row]].numpy().tolist()
            losses = plain.losses(source, target, small_models.idf_tables())
            assert losses.keys() == measures.keys() - {"p_gen"}
            for name, loss in losses.items():
                assert float(measures[name][row]) == pytest.approx(float(loss), abs=2e-5), name
                total += shares[name] * loss
    assert not any(values[-1] for values in measures.values())
    for path, expected in tape.gradient(total, plain.weights).items():
        np.testing.assert_allclose(gradients[path], expected, rtol=1e-3, atol=2e-5, err_msg=path)


def test_a_centered_reconstruction_ignores_a_shared_direction_and_empty_rows():
    objective = small_models.build(recon="idf", recon_centered=True)
    faithful = small_models.build(recon="idf").reconstructor
    trace = objective.model(small_models.encode(objective, rows=5)).trace
    source, summary = (r[:3] - np.mean(r[:3], 0) for r in faithful.representations(trace))
    cosines = np.sum(source * summary, 1) / np.prod(np.linalg.norm([source, summary], axis=2), 0)
    shifted = trace._replace(
        source_embeddings=trace.source_embeddings + 30,
        summary_embeddings=trace.summary_embeddings + 30,
    )
    assert float(faithful(shifted).total) < 0.01
    for each in (trace, shifted):
        losses = objective.reconstructor(each).per_example
        np.testing.assert_allclose(losses, [*(1 - cosines), 0, 0], atol=1e-3)


def test_decoder_attention_sees_neither_its_own_state_nor_a_later_one():
    layer = DecoderAttention("attention", 3)
    states = tf.random.stateless_normal([1, 5, 3], [0, 0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(states)
        summaries = tf.unstack(layer(states, tf.constant([5]))[0])
    assert not summaries[0].numpy().any()
    np.testing.assert_allclose(summaries[1], states[0, 0], rtol=1e-6)
    for time in range(2, 5):
        influence = np.abs(tape.gradient(summaries[time], states)[0]).sum(1)
        assert influence[:time].all()
        assert not influence[time + 1 :].any()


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
    ids = tf.constant(rng.integers(size, size=rows), tf.int32)
    weights = tf.constant(
        rng.permutation(np.arange(rows) < real) * rng.uniform(0.1, 1, rows), tf.float32
    )
    tokens = softmax_loss.Tokens(hidden, log_gate, log_copy, ids, weights, ids[:, None])

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        total, scores = softmax_loss.softmax_loss(
            Product(matrix, bias), tokens, training=True, smoothing=smoothing
        )
        log_probs = tf.nn.log_softmax(hidden @ matrix + bias)
        loss = -tf.math.log(
            tf.exp(log_gate + tf.gather(log_probs, ids, batch_dims=1)) + tf.exp(log_copy)
        )
        expected = tf.reduce_sum(
            weights * ((1 - smoothing) * loss - smoothing * tf.reduce_mean(log_probs, 1))
        )
        total, expected = 3 * total, 3 * expected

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


@pytest.mark.parametrize("bias", [50, -50, 500, -500])
@pytest.mark.parametrize("summary", ["zed", "dog"], ids=["only copied", "only generated"])
def test_a_saturated_gate_leaves_loss_and_gradients_finite(bias, summary):
    objective = small_models.build(coverage=True, recon="idf")
    small_models.variable(objective, "gate/bias").assign([bias])
    batch = small_models.encode(objective, [("the zed cat", summary)])
    measures, gradients = small_models.losses_and_gradients(objective, batch)
    assert all(np.isfinite(value).all() for value in (*measures.values(), *gradients.values()))
    if (bias > 0) == (summary == "zed"):  # The gate is shut the wrong way, and must be pushed back.
        assert gradients["gate/bias"] * np.sign(bias) > 0.1
