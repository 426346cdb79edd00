"""Parity with checkpoints and outputs of See's TensorFlow 1 code."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.examples import tokenize_documents
from data_pipeline.readers import read_documents
from pgn_keras import Summarizer
from pgn_keras.storage.loading import load_model
from pgn_keras.storage.runs import Run
from pgn_keras.storage.see2017 import NAMES
from tests import small_models
from tests.commands import latest, read_lines, write_pairs

LENGTHS = ["--max_enc_steps=400", "--max_dec_steps=50", "--min_dec_steps=10", "--beam_size=4"]
RUN = Path("runs/default")


@pytest.fixture(params=["pointer", "coverage"])
def original(request, cli, reference_dir, unpacked):
    folder = reference_dir / "original" / request.param
    cli(
        "--mode=import",
        f"--tf1_checkpoint={folder}",
        f"--vocab_path={unpacked('cnndm')}/vocab",
        *LENGTHS,
    )
    return folder


@pytest.mark.slow
def test_losses_and_summaries_are_the_originals(original, cli, unpacked):
    expected = read_lines(original / "expected.jsonl")
    data = [
        f"--data_path={unpacked('cnndm')}/test_011.bin",
        "--max_examples=200",
        "--overwrite",
        "--output=out",
    ]
    cli("--mode=eval", *data)
    for ours, theirs in zip(read_lines("out"), expected, strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], abs=1e-4)
        assert ours.get("coverage_loss", 0) == pytest.approx(
            theirs.get("coverage_loss") or 0, abs=1e-4
        )
    for batch_size in (1, 16):
        cli("--mode=decode", f"--batch_size={batch_size}", *data)
        for ours, theirs in zip(read_lines("out"), expected, strict=True):
            assert ours["tokens"] == theirs["summary"]
            assert ours["mean_log_prob"] == pytest.approx(theirs["mean_log_prob"], abs=1e-4)


@pytest.mark.slow
def test_ids_attention_and_gradients_are_the_originals(original, unpacked):
    expected, run = np.load(original / "batch.npz"), Run.open(RUN)
    model = load_model(run, run.load_checkpoint(), {})
    examples = list(tokenize_documents(read_documents(f"{unpacked('cnndm')}/test_011.bin")))
    batch = small_models.encode(model, [examples[index][1:] for index in expected["indices"]])
    source, target = (
        np.arange(n) < expected[f"{side}_lengths"][:, None]
        for n, side in ((400, "source"), (50, "target"))
    )
    theirs = Batch(
        expected["source_extended_ids"] * source,
        expected["source_lengths"],
        expected["target_ids"] * target,
        expected["target_lengths"],
    )
    tf.nest.map_structure(np.testing.assert_array_equal, batch, theirs)

    @tf.function(jit_compile=True)
    def compute(batch):
        with tf.GradientTape() as tape:
            output = model(batch, training=True)
            loss = sum(loss.total for loss in output.losses.values()) / 8
        gradients = tape.gradient(
            loss, {model.weight_name(v): v.value for v in model.trainable_weights}
        )
        return loss, output.trace, tf.nest.map_structure(tf.convert_to_tensor, gradients)

    def assert_close(ours, theirs, name):
        assert (
            np.abs(np.reshape(ours, theirs.shape) - theirs).max() <= 1e-3 * np.abs(theirs).max()
        ), name

    loss, trace, gradients = compute(batch)
    assert float(loss) == pytest.approx(float(expected["total_loss"]), abs=1e-4)
    assert_close(trace.attention * target[..., None], expected["attention"], "attention")
    assert_close(trace.p_gen * target, expected["p_gen"], "p_gen")
    names = {NAMES[key.removeprefix("gradient/seq2seq/")]: key for key in expected if "/" in key}
    assert names.keys() == gradients.keys()
    for path, key in names.items():
        assert_close(gradients[path], expected[key], path)


@pytest.mark.slow
def test_an_imported_model_writes_cased_summaries_of_raw_stories(cli, reference_dir, unpacked):
    cli(
        "--mode=import",
        f"--tf1_checkpoint={reference_dir}/original/coverage/train",
        f"--vocab_path={unpacked('cnndm')}/vocab",
        *LENGTHS,
    )
    articles = [d.article for d in read_documents(str(unpacked("stories"))) if d.article][:16]
    for result in Summarizer.load(RUN).summarize(articles):
        assert result.summary != result.summary.lower()
        assert not any(mark in result.summary for mark in ("-lrb-", " ,", "``", " n't"))


def write_tf1_checkpoint(prefix, model, lstm_names=("kernel", "bias"), accumulators=True):
    """A small model's weights under the original's names and shapes."""
    weights, tensors = (
        {model.weight_name(v): v.numpy() for v in model.trainable_weights},
        {"global_step": np.int32(7)},
    )
    for theirs, ours in NAMES.items():
        if ours in weights and ("lstm_cell" not in theirs or theirs.endswith(lstm_names)):
            value = weights[ours][None, None] if theirs.endswith(("W_h", "w_c")) else weights[ours]
            tensors[f"seq2seq/{theirs}"] = value
            if accumulators:
                tensors[f"seq2seq/{theirs}/Adagrad"] = np.full_like(value, 1e6)
    Path(prefix).parent.mkdir(parents=True)
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )
    small_models.VOCABULARY.write(Path("vocab"))
    return weights


@pytest.mark.parametrize(
    ("settings", "lstm_names", "accumulators", "location"),
    [
        ({"coverage": True}, ("weights", "biases"), True, "old"),
        ({"pointer_gen": False}, ("kernel", "bias"), True, "old/train/model.ckpt-7"),
        ({}, ("kernel", "bias"), False, "old/train/model.ckpt-7.index"),
    ],
)
def test_any_checkpoint_imports_and_trains_on(
    cli, eager, settings, lstm_names, accumulators, location
):
    model = small_models.build(**settings)
    weights = write_tf1_checkpoint("old/train/model.ckpt-7", model, lstm_names, accumulators)
    Path("old/train/checkpoint").write_text('model_checkpoint_path: "/elsewhere/model.ckpt-7"\n')
    cli("--mode=import", f"--tf1_checkpoint={location}", "--vocab_path=vocab", "--vocab_size=50000")
    for path, value in weights.items():
        np.testing.assert_array_equal(latest(RUN).arrays[f"weights/{path}"], value)

    cli(
        "--mode=train",
        f"--data_path={write_pairs('a.jsonl')}",
        "--max_steps=8",
        "--max_enc_steps=8",
        "--max_dec_steps=5",
    )
    assert latest(RUN).progress.step == 8
    moved = np.abs(latest(RUN).arrays["weights/readout/bias"] - weights["readout/bias"]).max()
    assert 0 < moved < 1e-3 if accumulators else moved > 1e-3


def test_a_bad_import_names_its_cause_and_leaves_nothing(cli):
    write_tf1_checkpoint("old/model.ckpt-7", small_models.build())
    good = ["--mode=import", "--tf1_checkpoint=old", "--vocab_path=vocab"]
    assert "no checkpoint" in cli(*good, "--tf1_checkpoint=absent", fails=True).error
    assert "--hidden_dim" in cli(*good, "--hidden_dim=9", fails=True).error
    Path("short").write_text("the 1\n")
    assert "12 words" in cli(*good, "--vocab_path=short", fails=True).error
    shutil.copytree("old", "cut")
    next(Path("cut").glob("*.data-*")).write_bytes(b"x")
    assert "damaged" in cli(*good, "--tf1_checkpoint=cut", fails=True).error
    assert not Path("runs").exists()
    cli(*good)
    assert "already" in cli(*good, fails=True).error
