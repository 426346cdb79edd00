"""The fast forms, forward and gradient, against the plain ones."""

import numpy as np
import pytest
import tensorflow as tf

from pgn_keras.layers import DecoderSelfAttention
from pgn_keras.layers.copy_distribution import CopyDistribution, Copying
from tests import small_models
from tests.plain import PlainModel
from tests.plain_presumm import PlainPreSumm


@pytest.mark.parametrize(
    "settings",
    [
        {"recon": "idf"},
        {"recon": "embedding", "coverage": True, "cov_loss_wt": 0.7},
        {"recon": "sequence"},
        {"recon": "words", "multi_hop": True},
        {"recon": "idf", "pointer_gen": False, "tie_embeddings": True},
        {"decoder_attention": True},
        {"recon": "idf", "decoder_attention": True, "multi_hop": True, "coverage": True},
        {"model": "leafnats", "recon": "idf"},
    ],
    ids=str,
)
def test_losses_and_gradients_agree_with_the_papers(settings):
    model = small_models.build(**settings)
    config, batch = model.config, small_models.encode(model, rows=4)
    measures, gradients = small_models.losses_and_gradients(model, batch, traced=True)

    plain, total = PlainModel(model), 0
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


def test_presumm_agrees_with_the_plain_transformer(tiny_bert):
    model = small_models.build(model="presumm", bert=tiny_bert, recon="embedding", scale=0.3)
    batch = small_models.encode(model, rows=4)
    measures, gradients = small_models.losses_and_gradients(model, batch)
    plain, total = PlainPreSumm(model), 0
    with tf.GradientTape() as tape:
        tape.watch(plain.weights)
        for row in range(len(small_models.PAIRS)):
            source = batch.source_ids[row, : batch.source_lengths[row]].numpy().tolist()
            target = batch.target_ids[row, : batch.target_lengths[row]].numpy().tolist()
            losses, objective = plain.losses(source, target)
            for name, loss in losses.items():
                assert float(measures[name][row]) == pytest.approx(float(loss), abs=5e-5), name
            total += objective
    expected = tape.gradient(total, {name: plain.weights[name] for name in gradients})
    for name, gradient in gradients.items():
        theirs = tf.convert_to_tensor(expected[name])
        np.testing.assert_allclose(gradient, theirs, rtol=2e-3, atol=5e-5, err_msg=name)


def test_the_whole_distribution_is_what_the_loss_and_the_search_use():
    rng, layer = np.random.default_rng(0), CopyDistribution(6)
    features, scores, gate = (
        tf.constant(rng.normal(size=[2, 3, width]), tf.float32) for width in (4, 5, 1)
    )
    ids, targets = (
        tf.constant([[4, 6, 4, 7, 6], [5, 5, 1, 6, 2]]),
        tf.constant([[6, 3, 4], [5, 6, 0]]),
    )
    whole = layer(features, ids, scores, gate).numpy()
    attention, p_gen = tf.nn.softmax(scores).numpy(), tf.sigmoid(gate).numpy()
    generated = np.pad(layer(features), [[0, 0], [0, 0], [0, 5]])
    expected = p_gen * generated + (1 - p_gen) * attention @ np.eye(11)[ids.numpy()]
    np.testing.assert_allclose(whole, expected, atol=1e-6)

    copying = Copying(layer.source_words(ids, ids >= 0), gate[..., 0], scores)
    _, losses, predicted = layer.loss(features, targets, targets >= 0, copying)
    np.testing.assert_allclose(np.exp(-losses), tf.gather(whole, targets, batch_dims=2), rtol=1e-5)
    np.testing.assert_array_equal(predicted, whole.argmax(-1))
    log_probs, best = layer.best_words(layer.projection(), features, copying, 4)
    np.testing.assert_array_equal(best, np.argsort(-whole)[..., :4])
    np.testing.assert_allclose(np.exp(log_probs), -np.sort(-whole)[..., :4], rtol=1e-5)


def test_decoder_attention_sees_neither_its_own_state_nor_a_later_one():
    layer = DecoderSelfAttention()
    states = tf.random.stateless_normal([1, 5, 3], [0, 0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(states)
        summaries = tf.unstack(layer(states)[0])
    assert not summaries[0].numpy().any()
    np.testing.assert_allclose(summaries[1], states[0, 0], rtol=1e-6)
    for time in range(2, 5):
        influence = np.abs(tape.gradient(summaries[time], states)[0]).sum(1)
        assert influence[:time].all()
        assert not influence[time + 1 :].any()


@pytest.mark.parametrize("bias", [50, -50, 500, -500])
@pytest.mark.parametrize("summary", ["zed", "dog"], ids=["only copied", "only generated"])
def test_a_saturated_gate_leaves_loss_and_gradients_finite(bias, summary):
    model = small_models.build(coverage=True, recon="idf")
    small_models.variable(model, "gate/bias").assign([bias])
    batch = small_models.encode(model, [("the zed cat", summary)])
    measures, gradients = small_models.losses_and_gradients(model, batch)
    assert all(np.isfinite(value).all() for value in (*measures.values(), *gradients.values()))
    if (bias > 0) == (summary == "zed"):  # The gate is shut the wrong way, and must be pushed back.
        assert gradients["gate/bias"] * np.sign(bias) > 0.1
