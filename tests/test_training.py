"""--mode=train and --mode=eval."""

import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pgn_keras.storage.runs import Run
from pgn_keras.training import loop
from pgn_keras.training.step import TrainStep
from tests import small_models
from tests.commands import (
    TINY,
    assert_same_checkpoint,
    contents,
    latest,
    read_lines,
    write_lines,
    write_pairs,
)

RUN = Path("runs/default")


@pytest.fixture
def train(cli, eager):
    write_pairs("train.jsonl")
    return lambda *flags, **options: cli(
        "--mode=train", "--data_path=train.jsonl", *TINY, *flags, **options
    )


@pytest.mark.slow
def test_mixed_precision_learns_the_demo_and_tensorboard_shows_it(cli):
    outcome = cli("--mode=train", "--recon=idf", "--precision=mixed_bfloat16", "--max_steps=400")
    assert "synthetic" in outcome.err and "CPU" in outcome.err and "\nNext: " in outcome.out
    events = EventAccumulator(str(RUN / "tensorboard")).Reload()
    trained = ("loss", "recon_loss", "gradient_norm", "examples_per_second", "p_gen")
    expected = {*(f"train/{name}" for name in trained), "validation/loss", "samples/0"}
    assert expected <= set(events.Tags()["tensors"])
    assert tf.make_ndarray(events.Tensors("validation/rouge1")[-1].tensor_proto) > 95
    words = (RUN / "tensorboard/words.tsv").read_text().splitlines()
    assert np.loadtxt(RUN / "tensorboard/embeddings.tsv").shape == (len(words), 32)
    assert "embeddings.tsv" in (RUN / "tensorboard/projector_config.pbtxt").read_text()


@pytest.mark.slow
def test_a_resumed_run_ends_where_an_unbroken_one_does(train):
    flags = ["--dropout=0.3", "--coverage_from_step=2", "--recon=idf"]
    train(*flags, "--max_steps=5", "--exp_name=unbroken")
    for steps in (1, 2, 4, 5):
        train(*flags, f"--max_steps={steps}")
        assert latest(RUN).progress.coverage == (steps > 2)
    assert_same_checkpoint(latest(RUN), latest("runs/unbroken"))
    train(*flags, "--max_steps=5", "--exp_name=other", "--seed=1")
    with pytest.raises(AssertionError):
        assert_same_checkpoint(latest(RUN), latest("runs/other"))


def test_dropout_differs_from_step_to_step(eager):
    model = small_models.build(dropout=0.5, lr=0.0, batch_size=3)
    step, batch = TrainStep(model, tf.distribute.get_strategy()), small_models.encode(model)
    assert step(batch, 1)["loss"] == step(batch, 1)["loss"] != step(batch, 2)["loss"]


def test_an_update_is_adagrad_on_the_clipped_mean_gradient(eager):
    model = small_models.build(optimizer="adagrad", max_grad_norm=0.1, batch_size=3)
    batch, before = (
        small_models.encode(model),
        {model.weight_name(v): v.numpy() for v in model.trainable_weights},
    )
    gradients = small_models.losses_and_gradients(model, batch)[1]
    norm = math.sqrt(sum(np.square(g).sum() for g in gradients.values()))
    measures = TrainStep(model, tf.distribute.get_strategy())(batch, 1)
    assert measures["gradient_norm"] == pytest.approx(norm / 3, rel=1e-5)
    for variable in model.trainable_weights:
        clipped = gradients[model.weight_name(variable)] * 0.1 / norm
        expected = before[model.weight_name(variable)] - 0.15 * clipped / np.sqrt(0.1 + clipped**2)
        np.testing.assert_allclose(variable.numpy(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "flags",
    [
        ["--coverage"],
        ["--coverage", "--lr=0", "--max_steps=3"],
        ["--coverage", "--convert_to_coverage_model"],
    ],
)
def test_coverage_is_added_in_one_command_that_keeps_weights_and_step(train, cli, flags):
    train("--max_steps=2")
    before = latest(RUN)
    assert (
        "--coverage"
        in cli("--mode=decode", "--coverage", "--data_path=train.jsonl", fails=True).error
    )
    cli("--mode=train", *flags)
    after = latest(RUN)
    assert after.progress.coverage and after.progress.step == 2 + ("--lr=0" in flags)
    assert "weights/decoder.attention/coverage_vector" in after.arrays.keys() - before.arrays.keys()
    np.testing.assert_array_equal(
        after.arrays["weights/gate/kernel"], before.arrays["weights/gate/kernel"]
    )
    assert "--nocoverage" in cli("--mode=train", "--nocoverage", fails=True).error


@pytest.mark.slow
def test_the_reconstructor_and_the_optimizer_can_change_on_resuming(train, cli):
    train("--max_steps=1")
    assert (
        "--recon"
        in cli("--mode=eval", "--data_path=train.jsonl", "--recon=sequence", fails=True).error
    )
    flags = ["--mode=train", "--max_steps=2", "--recon=sequence", "--optimizer=adagrad"]
    assert "recon_loss" in cli(*flags).err and Run.open(RUN).config.learning_rate == 0.15
    assert "adagrad/accumulator/reconstructor.readout/bias" in latest(RUN).arrays


@pytest.mark.slow
def test_lengths_can_be_raised_and_the_graph_does_not_grow_with_them(train):
    train("--max_steps=1")
    train("--max_steps=2", "--max_enc_steps=800", "--max_dec_steps=200")
    assert latest(RUN).progress.step == 2

    def operations(source, target):
        model = small_models.build(max_enc_steps=source, max_dec_steps=target)
        step = TrainStep(model, tf.distribute.get_strategy())
        traced = step.gradients.get_concrete_function(
            small_models.encode(model), 3.0, tf.constant([1, 0])
        )
        return len(traced.graph.get_operations())

    assert operations(800, 200) < 1.2 * operations(20, 10)


def test_bad_input_leaves_the_run_as_it_was(train):
    train("--max_steps=1")
    before = contents(RUN)
    write_lines("empty.jsonl", [{"article": "", "summary": ""}])
    Path("cut.bin").write_bytes(b"\x40" + bytes(9))
    Path("vocab").write_text("other 1\n")
    for flag, named in {
        "--data_path=absent.jsonl": "absent.jsonl",
        "--data_path=empty.jsonl": "empty.jsonl",
        "--data_path=cut.bin": "cut.bin",
        "--eval_data_path=cut.bin": "cut.bin",
        "--hidden_dim=7": "--hidden_dim",
        "--nopointer_gen": "--pointer_gen",
        "--vocab_path=vocab": "--vocab_path",
    }.items():
        assert named in train("--max_steps=9", flag, fails=True).error
        assert contents(RUN) == before
    train("--data_path=empty.jsonl", "--log_root=new/root", fails=True)
    assert not Path("new").exists()


def test_a_folder_of_other_files_is_not_taken_over(train):
    RUN.mkdir(parents=True)
    (RUN / "vocab").write_text("mine")
    assert "holds files" in train(fails=True).error
    assert [path.read_text() for path in RUN.iterdir()] == ["mine"]


@pytest.mark.slow
def test_data_is_prepared_once_and_again_when_it_changes(train, cli):
    assert "Prepared" in train("--max_steps=1").err
    assert "Prepared" not in cli("--mode=train", "--max_steps=2").err
    before = Run.open(RUN)
    Path("train.jsonl").write_text(Path("train.jsonl").read_text().replace("cat", "dog"))
    assert "Prepared" in cli("--mode=train", "--max_steps=3").err
    assert "Prepared" in cli("--mode=train", "--max_steps=4", "--max_examples=5").err
    after = Run.open(RUN)
    assert after.vocabulary == before.vocabulary
    assert after.idf.source[after.vocabulary.ids["cat"]] == pytest.approx(math.log(6) + 1)
    assert len(list((RUN / "prepared").iterdir())) == 1


@pytest.mark.slow
def test_a_prepared_folder_serves_another_vocabulary(train, cli):
    cli("--mode=prepare", "--data_path=train.jsonl", "--output=ready", "--vocab_size=10")
    for name, flags, size in (("a", [], 10), ("b", ["--vocab_size=14"], 14)):
        assert (
            "Prepared"
            not in train("--data_path=ready", "--max_steps=1", f"--exp_name={name}", *flags).err
        )
        run = Run.open(Path("runs", name))
        assert len(run.vocabulary) == len(run.idf.source) == size


@pytest.mark.slow
def test_validation_keeps_the_best_stops_early_and_reports_overlap(train, cli):
    write_lines("valid.jsonl", read_lines("train.jsonl")[:2] + read_lines(write_pairs("b", 3, 50)))
    flags = ["--eval_data_path=valid.jsonl", "--eval_every=1", "--rouge_examples=0", "--patience=2"]
    assert "2 of the 5" in train(*flags, "--max_steps=2").err
    assert "Stopping early" in train(*flags, "--lr=0", "--max_steps=50").err
    assert (latest(RUN).progress.step, Run.open(RUN).load_checkpoint("best").progress.step) == (
        4,
        2,
    )

    assert "other data" in cli("--mode=eval", "--eval_data_path=train.jsonl").err
    cli("--mode=train", "--restore_best_model")
    assert_same_checkpoint(latest(RUN), Run.open(RUN).load_checkpoint("best"))
    assert latest(RUN).progress.step == 2


def test_eval_writes_a_line_for_each_record_in_order(train, cli):
    train("--max_steps=1", "--coverage", "--recon=embedding")
    records = read_lines("train.jsonl")
    write_lines("all.jsonl", [records[0], {"article": "", "summary": "x"}, *records[1:]])
    write_lines("last.jsonl", records[-1:])
    assert "10 of the 10" in cli("--mode=eval", "--data_path=all.jsonl", "--output=all").err
    cli("--mode=eval", "--data_path=last.jsonl", "--output=last")
    lines, (alone,) = read_lines("all"), read_lines("last")
    assert [line["loss"] is None for line in lines] == [index == 1 for index in range(11)]
    for name in ("loss", "coverage_loss", "recon_loss"):
        assert lines[-1][name] == pytest.approx(alone[name], abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "picks"),
    [
        ("--data_path=test.jsonl", False),
        ("--data_path=mine.jsonl", False),
        ("--data_path=test.jsonl --split=validation", False),
        ("--data_path=synthetic:test", False),
        ("--data_path=val_*", True),
        ("--data_path=mine.jsonl --split=validation", True),
        ("--eval_data_path=mine.jsonl", True),
        ("", True),
    ],
)
def test_only_validation_data_picks_the_best_checkpoint(cli, trained, eager, flags, picks):
    for name in ("test", "mine", "val_0"):
        write_pairs(f"{name}.jsonl", 2)
    cli("--mode=eval", "--max_examples=2", *flags.split())
    assert (trained / "best").exists() == picks


@pytest.mark.slow
def test_new_data_for_a_finished_run_is_refused_and_a_users_files_stay(train, cli):
    (RUN / "prepared").mkdir(parents=True)
    mine = write_pairs(RUN / "prepared" / "mine.jsonl", 5, 50)
    train(f"--data_path={mine}", "--max_steps=1")
    before, prepared = contents(RUN), set((RUN / "prepared").iterdir())
    error = cli("--mode=train", "--data_path=train.jsonl", fails=True).error
    assert "--exp_name" in error and "--max_steps above 1" in error
    assert (contents(RUN), set((RUN / "prepared").iterdir())) == (before, prepared)
    train("--max_steps=2")
    assert len(read_lines(mine)) == 5 and len(Run.open(RUN).corpus.article_hashes) == 15


@pytest.mark.slow
def test_a_run_remembers_its_columns(train, cli):
    pairs = read_lines("train.jsonl")[:2]
    for name in ("a.jsonl", "b.jsonl"):
        write_lines(name, ({"abstract": p["article"], "text": p["summary"]} for p in pairs))
    train(
        "--data_path=a.jsonl", "--article_column=abstract", "--summary_column=text", "--max_steps=1"
    )
    Path("c.txt").write_text("the cat")
    for mode in ("eval", "decode"):
        for name in ("b.jsonl", "train.jsonl"):
            flags = [f"--mode={mode}", f"--data_path={name}", "--max_examples=2"]
            assert "2 of the 2 evaluated articles are also in" in cli(*flags).err
    cli("--exp_name=default", "c.txt")


@pytest.mark.slow
def test_a_non_finite_gradient_is_skipped_and_a_streak_stops_the_run(train, monkeypatch):
    train("--max_steps=1")
    before, sound, poisoned = latest(RUN), TrainStep._gradients, {2}

    def gradients(self, batch, examples, part):
        (first, *rest), measures = sound(self, batch, examples, part)
        return [first * (math.nan if int(part[0]) in poisoned else 1), *rest], measures

    monkeypatch.setattr(TrainStep, "_gradients", gradients)
    assert "Step 2: the gradient is not finite" in train("--max_steps=3").err
    assert latest(RUN).arrays["adam/iterations/main"] == before.arrays["adam/iterations/main"] + 1
    poisoned.update(range(4, 99))
    monkeypatch.setattr(loop, "LONGEST_STREAK", 3)
    assert "in a row" in train("--max_steps=99", "--checkpoint_every=1", fails=True).error
    assert latest(RUN).progress.step == 3


@pytest.mark.slow
def test_debug_passes_a_sound_step_and_stops_at_a_non_finite_tensor(cli):
    flags = ["--mode=train", f"--data_path={write_pairs('a.jsonl')}", *TINY, "--debug"]
    cli(*flags, "--max_steps=1", "--coverage", "--recon=idf")
    checkpoint = latest(RUN)
    for name in ("readout", "generator"):
        checkpoint.arrays[f"weights/{name}/kernel"].fill(1e30)
    Run.open(RUN).save_checkpoint(checkpoint.progress, checkpoint.arrays.items())
    outcome = cli(*flags, "--max_steps=2", fails=True)
    assert "--debug found" in outcome.error and "MatMul" in outcome.err


def test_pretrained_embeddings_start_a_new_run(train):
    Path("glove.txt").write_text("cat 1 2 3 4 5\n")
    train("--pretrained_embeddings=glove.txt", "--max_steps=0")
    Path("glove.txt").unlink()
    row = latest(RUN).arrays["weights/embedding/matrix"][Run.open(RUN).vocabulary.ids["cat"]]
    assert row.tolist() == [1, 2, 3, 4, 5]
    train("--max_steps=1")


@pytest.mark.slow
def test_presumm_starts_from_bert_and_then_needs_it_no_more(train, cli, tiny_bert, monkeypatch):
    shutil.copytree(tiny_bert, "bert")
    flags = ["--model=presumm", "--bert=bert", "--transformer_layers=1", "--transformer_ff_dim=8"]
    assert "positions" in train(*flags, "--max_enc_steps=129", fails=True).error
    train(*flags, "--max_steps=0", "--recon=idf")
    import keras_hub

    pretrained = keras_hub.models.BertBackbone.from_preset(
        "bert"
    ).token_embedding.embeddings.numpy()
    for name in ("weights/embedding/matrix", "weights/token_embedding/embeddings"):
        np.testing.assert_array_equal(latest(RUN).arrays[name], pretrained)
    shutil.rmtree("bert")
    train("--max_steps=1")
    assert latest(RUN).arrays["adam/iterations/bert"] == 1

    monkeypatch.setitem(sys.modules, "keras_hub", None)
    assert '".[presumm]"' in train(*flags, "--exp_name=other", fails=True).error
