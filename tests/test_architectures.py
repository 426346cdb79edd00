"""What the trainer and the search need of every architecture."""

import numpy as np
import pytest
import tensorflow as tf

from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.layers.base import known
from pgn_keras.storage.checkpoints import Checkpoint, Progress, write_checkpoint
from pgn_keras.storage.weights import named_weights, restore, snapshot
from pgn_keras.training.step import TrainStep
from tests import small_models
from tests.small_models import PAIRS, encode

ARCHITECTURES = {
    "pgn": {"coverage": True},
    "no copying": {"pointer_gen": False},
    "nie": {"coverage": True, "decoder_attention": True, "multi_hop": True},
    "leafnats": {"model": "leafnats"},
    "presumm": {"model": "presumm"},
}


@pytest.fixture(params=ARCHITECTURES)
def build(request):
    settings = {**ARCHITECTURES[request.param], "attend_first": False, "recon": "idf"}
    if request.param == "presumm":
        settings["bert"] = request.getfixturevalue("tiny_bert")
    return lambda **changes: small_models.build(**{**settings, **changes})


def test_stepping_equals_teacher_forcing_and_distributions_sum_to_one(build):
    model = build()
    config, batch = model.config, encode(model)
    output = model(batch)
    count = model.codec.size + config.max_enc_steps * config.pointer_gen
    memory, state = model.start(batch.source_ids, batch.source_lengths, 1, config.max_dec_steps)
    inputs, lengths = model.decoder_inputs(batch.target_ids), batch.target_lengths.numpy()
    targets = (
        batch.target_ids if config.pointer_gen else known(batch.target_ids, model.codec.size, 0)
    )
    loss = np.zeros(len(PAIRS))
    for time in range(max(lengths)):
        candidates, state = model.step(
            memory, state, inputs[:, time, None], tf.constant(time), count
        )
        probabilities, ids, real = (
            np.exp(candidates.log_probs[:, 0]),
            candidates.ids[:, 0],
            time < lengths,
        )
        np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
        loss -= (
            real
            * np.log((probabilities * (ids == targets[:, time, None]).numpy()).sum(1))
            / lengths
        )
        np.testing.assert_array_equal(ids[:, 0][real], output.trace.predicted_ids[:, time][real])
        for stepped, forced in (
            (value, getattr(output.trace, name))
            for name, value in candidates.alignment._asdict().items()
        ):
            if forced is not None:
                np.testing.assert_allclose(stepped[:, 0][real], forced[:, time][real], atol=1e-5)
    np.testing.assert_allclose(loss, output.losses["loss"].per_example, atol=1e-4)


def test_a_beam_scores_its_result_as_teacher_forcing_does(build, eager):
    model = build(beam_size=3, min_dec_steps=0, block_ngram=2)
    batch = encode(model)
    found = BeamSearch(model, model.config).search(*batch[:2])
    steps, stop = model.config.max_dec_steps, model.codec.stop_id
    lengths = tf.minimum(found.lengths + 1, steps)
    targets = tf.where(tf.range(steps) == found.lengths[:, None], stop, found.ids)
    loss = model(batch._replace(target_ids=targets, target_lengths=lengths)).losses["loss"]
    lengths = lengths.numpy()
    np.testing.assert_allclose(
        -loss.per_example * lengths / (lengths + 1), found.mean_log_prob, atol=1e-4
    )


def test_padding_and_batch_size_change_nothing(build, eager):
    model = build(beam_size=2)
    search, batch = BeamSearch(model, model.config), encode(model, rows=5)
    source_length, target_length = batch.source_lengths[1], batch.target_lengths[1]
    alone = tf.nest.map_structure(lambda column: column[1:2], batch)
    alone = alone._replace(
        source_ids=alone.source_ids[:, :source_length],
        target_ids=alone.target_ids[:, :target_length],
    )
    together = model(batch).measures
    for name, value in model(alone).measures.items():
        assert float(value[0]) == pytest.approx(float(together[name][1]), abs=1e-5)
    for one, many in zip(search.search(*alone[:2]), search.search(*batch[:2]), strict=True):
        np.testing.assert_allclose(one[0], many[1], atol=1e-5)


@pytest.mark.parametrize("recon", ["idf", "sequence"])
def test_every_weight_gets_a_gradient(build, recon):
    model = build(recon=recon)
    _, gradients = small_models.losses_and_gradients(model, encode(model))
    # A softmax ignores what is added to all of its scores, which is all that a key's bias does.
    assert [path for path, g in gradients.items() if not g.any() and "key/bias" not in path] == []
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_saving_and_loading_keep_the_output(build, tmp_path):
    saved, loaded = build(seed=1), build(seed=2)
    batch = encode(saved)
    expected = float(saved.objective(saved(batch)))
    assert float(loaded.objective(loaded(batch))) != expected
    write_checkpoint(tmp_path / "a.npz", Progress(), snapshot(named_weights(saved)))
    restore(named_weights(loaded), Checkpoint.read(tmp_path / "a.npz").arrays)
    assert float(loaded.objective(loaded(batch))) == expected


@pytest.mark.slow
def test_twenty_pairs_are_learned_by_heart(build):
    words = ["cat", "dog", "sat", "mat", "on"]
    pairs = [(f"the {a} ran {b} .", f"{b} {a} .") for a in words for b in words if a != b]
    rates = {
        "lr": 0.01,
        "warmup_steps": 50,
        "lr_decay": "linear",
        "max_steps": 1000,
        "bert_lr": 0.003,
        "bert_warmup_steps": 100,
    }
    sizes = {"hidden_dim": 24, "emb_dim": 16, "batch_size": 20, "transformer_layers": 1}
    model = build(scale=None, trunc_norm_init_std=0.1, rand_unif_init_mag=0.1, **rates, **sizes)
    step, batch = TrainStep(model, tf.distribute.get_strategy()), encode(model, pairs)
    for number in range(1, 1001):
        step(batch, number)
    search = BeamSearch(model, model.config, compiled=False).search
    found = search(batch.source_ids, batch.source_lengths)
    summaries = tf.RaggedTensor.from_tensor(found.ids, found.lengths)
    targets = tf.RaggedTensor.from_tensor(batch.target_ids, batch.target_lengths - 1)
    assert summaries.to_list() == targets.to_list()
