"""--pretrained in training, and all that is chosen from the data."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline import synthetic
from data_pipeline.counting import count_idf
from data_pipeline.vocabulary import UNK_ID, Vocabulary
from pgn_keras import Summarizer
from pgn_keras.api.commands import read_preset
from pgn_keras.settings.command import DataSettings
from pgn_keras.settings.config import Config
from pgn_keras.storage import ready_models
from pgn_keras.storage.runs import Run
from pgn_keras.training import loop, verdict
from pgn_keras.training.fine_tuning import Source
from pgn_keras.training.fitting import Shape, fit
from pgn_keras.training.prepared_data import PreparedData
from tests.commands import (
    STORED_RUN,
    assert_same_checkpoint,
    contents,
    latest,
    read_lines,
    write_lines,
    write_pairs,
)

MINE = Path("runs/mine")
QUICK = ["--max_steps=4", "--eval_every=2", "--batch_size=4", "--beam_size=1"]


def write_corpus(path="mine.jsonl", count=15):
    """The stored run's kind of text, with one new frequent word."""
    documents = synthetic.generate("test", count)
    return write_lines(
        path, ({"text": f"{d.article} Blimey.", "summary": d.summary} for d in documents)
    )


@pytest.fixture
def fine_tune(cli, eager):
    write_corpus()
    shutil.copytree(STORED_RUN, "source")
    flags = ["--mode=train", "--pretrained=source", "--exp_name=mine", "--data_path=mine.jsonl"]
    return lambda *more, **options: cli(*flags, *QUICK, *more, **options)


@pytest.mark.slow
def test_one_command_makes_a_new_run_and_ends_with_a_verdict(fine_tune, cli):
    before = contents("source")
    outcome = fine_tune("--lr=0.0001")
    assert contents("source") == before
    run, source = Run.open(MINE), Run.open(STORED_RUN)
    assert run.vocabulary.words[: len(source.vocabulary)] == source.vocabulary.words
    assert "blimey" in run.vocabulary.ids and latest(MINE).progress.step == 4
    assert (run.config.max_dec_steps, run.config.batch_size) == (20, 4)
    assert "holding out 3 of the 15" in outcome.err and "--max_dec_steps=20" in outcome.err
    for shown in ("abstractive", "lead of that length", "starting model", "references"):
        assert any(line.strip().startswith(shown) for line in outcome.out.splitlines())
    assert outcome.out.count("\nSummary: ") == 3
    assert outcome.out.endswith("Next: pgn-summarize --exp_name=mine FILE\n")
    assert "on 3 examples" in cli("--mode=decode", "--exp_name=mine").out

    shutil.rmtree("source")
    finished = contents(MINE)
    assert "raise --max_steps" in fine_tune("--lr=0.0001").err and contents(MINE) == finished
    assert "did not start from" in fine_tune("--pretrained=news", fails=True).error


@pytest.mark.slow
def test_a_run_that_training_harmed_keeps_its_starting_weights(fine_tune):
    assert "Training did not help" in fine_tune("--lr=0.049", "--max_grad_norm=0").out
    articles = [record["text"] for record in read_lines("mine.jsonl")[:2]]
    mine, source = (Summarizer.load(run).summarize(articles) for run in (MINE, "source"))
    assert [result.summary for result in mine] == [result.summary for result in source]


@pytest.mark.slow
@pytest.mark.parametrize("victim", [(loop.Trainer, "_validate"), (verdict, "_judge")])
def test_an_interrupted_run_ends_where_an_unbroken_one_does(fine_tune, monkeypatch, victim):
    flags = ["--lr=0.0001", "--dropout=0.2", "--checkpoint_every=1"]
    unbroken = fine_tune(*flags, "--exp_name=unbroken")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*victim, lambda *_: 1 / 0)
        fine_tune(*flags)
    assert fine_tune(*flags).out == unbroken.out.replace("unbroken", "mine")
    for which in ("latest", "best"):
        runs = map(Run.open, (MINE, Path("runs/unbroken")))
        assert_same_checkpoint(*(run.load_checkpoint(which) for run in runs))


def test_what_cannot_be_fine_tuned_is_refused(fine_tune):
    for flag, named in {
        "--max_examples=9": "10 is the fewest",
        "--hidden_dim=7": "contradicts --pretrained",
        "--vocab_size=9": "less than the",
        "--exp_name=../source/inner": "inside the input",
    }.items():
        assert named in fine_tune(flag, fails=True).error
    assert not Path("runs").exists()


def test_new_words_start_as_the_unknown_word_that_they_were():
    source = Source.open(ready_models.DEFAULT, "", "")
    size = len(source.run.vocabulary)
    grown = Vocabulary(source.run.vocabulary.counts | {"blimey": "30", "crikey": "10"})
    arrays = source.first_checkpoint(source.run.config, grown).arrays
    for name, before in source.checkpoint.arrays.items():
        assert arrays[name].shape == tuple(n + 2 * (n == size) for n in before.shape)
    matrix, bias = arrays["weights/embedding/matrix"], arrays["weights/generator/bias"]
    assert (matrix[size:] == matrix[UNK_ID]).all()
    assert np.exp(bias[size:] - bias[UNK_ID]) == pytest.approx([0.75, 0.25])


TEXTS = st.lists(
    st.lists(st.sampled_from("abcd"), min_size=1).map(" ".join), min_size=1, max_size=5
)


@settings(max_examples=8)
@given(TEXTS, TEXTS)
def test_pooled_idf_is_that_of_both_corpora(first, second):
    def idf(texts):
        pairs = tf.data.Dataset.from_tensors((texts, texts[::-1]))
        return count_idf(pairs, Vocabulary(dict.fromkeys("abc", "1")))

    for pooled, whole in zip(
        idf(second).pooled_with(idf(first))[:2], idf(first + second), strict=False
    ):
        np.testing.assert_allclose(pooled, whole, rtol=1e-6)


def test_the_held_out_part_depends_on_no_order_and_shares_no_article(tmp_path):
    records = read_lines(write_pairs(tmp_path / "a", 40))
    parts = []
    for name, rows in (("a.jsonl", records), ("b.jsonl", records[::-1] + records[:20])):
        data = DataSettings(data_path=str(write_lines(tmp_path / name, rows)))
        training, held_out = PreparedData(tmp_path / "prepared", 20).parted(data)
        assert training.examples + held_out.examples == len(rows)
        assert not set(training.article_hashes()) & set(held_out.article_hashes())
        parts.append(set(held_out.article_hashes()))
    assert parts[0] == parts[1] and len(parts[0]) == 8


def fitted(examples, article, summary, **explicit):
    config = Config.create(read_preset("cpu")).updated(explicit)
    shape = Shape(examples, np.array([article]), np.array([summary // 2, summary]))
    return fit(config, explicit, shape, is_fine_tuning=False)


def test_settings_follow_the_data_and_explicit_ones_win():
    short = fitted(2000, 190, 12)
    assert (short.max_enc_steps, short.max_dec_steps, short.min_dec_steps) == (192, 20, 6)
    assert short.max_steps < 1000 and short.max_steps // short.eval_every >= 5
    assert short.coverage_from_step / short.max_steps == pytest.approx(7000 / 8400, abs=0.01)
    large = fitted(300_000, 900, 85)
    assert (large.max_enc_steps, large.max_steps, large.coverage_from_step) == (512, 8400, 7000)
    given = fitted(2000, 190, 12, max_enc_steps=800, min_dec_steps=30, coverage_from_step=2000)
    assert (given.max_enc_steps, given.min_dec_steps, given.coverage_from_step) == (800, 30, 2000)
    assert given.max_dec_steps > 30 and given.max_steps > 2000


@pytest.mark.slow
def test_a_run_that_stalls_turns_coverage_on_from_its_best_weights(cli, eager, monkeypatch):
    losses = iter([3, 2, 4, 5, 3, 4, 5])
    monkeypatch.setattr(loop.Means, "selection_loss", property(lambda _: next(losses)))
    flags = ["--mode=train", f"--data_path={write_pairs('a.jsonl')}", "--preset=small"]
    flags += ["--nosalience", "--hidden_dim=4", "--emb_dim=4", "--rouge_examples=0"]
    log = cli(*flags, "--eval_every=1", "--patience=2").err
    assert "coverage on at step 4" in log and "weights of step 2" in log and "early" in log
    run = Run.open(Path("runs/default"))
    assert [run.load_checkpoint(which).progress.step for which in ("", "latest")] == [5, 7]
    assert "raise --patience" in cli(*flags, "--eval_every=1", "--patience=2").err
    assert Run.open(run.folder).config == run.config


def test_the_best_checkpoint_is_the_default_until_training_leaves_it_behind(trained):
    run = dataclasses.replace(Run.open(trained), data=DataSettings())
    checkpoint = run.load_checkpoint()

    def save(step, loss=None):
        progress = dataclasses.replace(checkpoint.progress, step=step, loss=None)
        run.save_checkpoint(progress, checkpoint.arrays.items())
        if loss:
            run.offer_best(
                dataclasses.replace(progress, loss=loss), checkpoint.arrays.items(), False
            )
        return run.load_checkpoint("").progress.step

    assert [save(1000), save(1001, 2.0), save(1002, 3.0), save(1003)] == [1000, 1001, 1001, 1003]
