"""Training, scoring and extending from Python."""

import doctest
import importlib
import json
import logging
import os
import pkgutil
import random
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import pgn_keras
from pgn_keras import Summarizer, UserError
from pgn_keras.losses import LossTerm, token_mean
from pgn_keras.models import PointerGenerator
from pgn_keras.training.step import TrainStep
from tests import small_models
from tests.commands import (
    ROOT,
    STORED,
    TINY,
    assert_same_checkpoint,
    latest,
    read_lines,
    write_lines,
    write_pairs,
)

FLAGS = {name: json.loads(value) for name, value in (flag[2:].split("=") for flag in TINY)}


class Probe(LossTerm):
    """Has weights, which Keras names anew each time."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = keras.layers.Dense(1, kernel_initializer="ones")

    def call(self, trace):
        return token_mean(
            tf.square(self.dense(trace.decoder_states)[..., 0] - 1), trace.summary_mask
        )


def pairs(count=10):
    return [(r["article"], r["summary"]) for r in read_lines(write_pairs("a.jsonl", count))]


@pytest.mark.slow
def test_train_makes_the_run_that_the_command_does_from_any_kind_of_data(cli, eager, capsys):
    data = pairs()
    cli("--mode=train", "--data_path=a.jsonl", "--max_steps=1", *TINY)
    frame = pd.DataFrame([*data, (pd.NA, "x")], columns=["Body", "gist"]).assign(
        when=pd.Timestamp(0)
    )
    kinds = {
        "path": (Path("a.jsonl"), {}),
        "pairs": (iter(data), {}),
        "dicts": ([{"text": a, "summary": np.array([s])} for a, s in data], {}),
        "frame": (frame, {"summary_column": "gist"}),
    }
    for name, (given, columns) in kinds.items():
        summarizer = pgn_keras.train(
            given, exp_name=name, max_steps=np.int64(1), verbose=False, **columns, **FLAGS
        )
        assert_same_checkpoint(latest(f"runs/{name}"), latest("runs/default"))
    assert isinstance(summarizer.model, keras.Model) and not capsys.readouterr().out
    cli("--mode=train", "--exp_name=pairs", "--max_steps=2")  # The run has kept its data.


def test_train_changes_no_global_state_and_needs_no_main_thread(cli, eager):
    def state():
        logger = logging.getLogger("pgn_keras")
        return (
            dict(os.environ),
            random.getstate(),
            np.random.get_state()[1].tolist(),
            keras.config.dtype_policy().name,
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            (list(logger.handlers), logger.level, logger.propagate, tf.get_logger().level),
            tf.compat.v1.get_seed(1),
        )

    data, before = pairs(), state()
    flags = {"max_steps": 1, "precision": "mixed_bfloat16", **FLAGS}
    pgn_keras.train(data, **flags)
    ThreadPoolExecutor().submit(pgn_keras.train, data, exp_name="other", **flags).result()
    assert state() == before


@pytest.mark.parametrize(
    ("data", "flags", "error", "named"),
    [
        (["one text"], {}, TypeError, "record 0"),
        ({"train": []}, {}, TypeError, "splits"),
        ([{"text": "a", "gist": "b"}], {}, UserError, "summary_column"),
        ([("a", "b")], {"hiden_dim": 3}, UserError, "hiden_dim"),
        ([("a", "b")], {"max_steps": "many"}, UserError, "max_steps"),
        ([("a", "b")], {"preset": "huge"}, UserError, "small"),
    ],
)
def test_a_refused_call_leaves_nothing(cli, data, flags, error, named):
    with pytest.raises(error, match=named):
        pgn_keras.train(data, **flags)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_a_loss_term_trains_resumes_exactly_and_is_not_dropped_in_silence(cli, eager):
    data = pairs()

    def train(name, steps):
        terms = [Probe(weight=3.0)]
        flags = {"exp_name": name, "max_steps": steps, "coverage_from_step": 1, **FLAGS}
        return pgn_keras.train(data, loss_terms=terms, **flags)

    train("whole", 3), train("parts", 2), train("parts", 3)
    assert_same_checkpoint(latest("runs/parts"), latest("runs/whole"))
    assert (latest("runs/whole").arrays["weights/term.probe/0"] != 1).all()
    refused = cli("--mode=train", "--exp_name=whole", "--max_steps=4", fails=True)
    assert "loss term 'probe'" in refused.error
    cli("--exp_name=whole", "a.jsonl")


def test_a_term_on_the_token_losses_can_cancel_the_likelihood():
    class Again(LossTerm):
        def call(self, trace):
            return token_mean(trace.token_losses, trace.summary_mask)

    def gradients(weight):
        model = small_models.build(loss_terms=[Again(weight)])
        return small_models.losses_and_gradients(model, small_models.encode(model))[1]

    plain, cancelled = gradients(0.0), gradients(-1.0)
    for name, gradient in plain.items():
        assert np.abs(cancelled[name]).max() < 1e-3 * np.abs(gradient).max()


def test_fit_and_the_command_take_the_same_step(eager):
    settings = {"coverage": True, "recon": "idf", "optimizer": "adagrad", "batch_size": 4}
    fitted, stepped = (small_models.build(loss_terms=[Probe()], **settings) for _ in range(2))
    batch = small_models.encode(fitted, rows=4)
    measures = TrainStep(stepped, tf.distribute.get_strategy())(batch, 1)
    fitted.compile(run_eagerly=True)
    history = fitted.fit(tf.data.Dataset.from_tensors(batch), shuffle=False, verbose=0).history
    names = {"loss": "total_loss", "likelihood_loss": "loss"}
    assert len(history) == 6
    for name, (value,) in history.items():
        assert value == pytest.approx(measures[names.get(name, name)], rel=1e-5)
    for ours, theirs in zip(fitted.get_weights(), stepped.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_batches_hold_every_example_once_in_a_new_order_each_epoch(cli):
    corpus = pgn_keras.prepare(pairs(30), "prepared")
    batches = PointerGenerator.for_corpus(corpus, **FLAGS).batches(corpus)
    first, second = (np.concatenate([b.source_ids[:, 0] for b in batches]) for _ in range(2))
    assert len(batches) == 8 and len(set(first) - {0}) == 30
    assert sorted(first) == sorted(second) and list(first) != list(second)


def test_a_summarizers_model_is_its_own_and_its_summaries_follow_it(trained, eager):
    articles = [read_lines(STORED / "expected.jsonl")[0]["article"]]
    summarizer = Summarizer.load(trained, beam_size=1)
    model, before = summarizer.model, summarizer.summarize(articles)
    model.set_weights([0 * weight for weight in model.get_weights()])
    assert summarizer.summarize(articles) != before
    del summarizer
    assert Summarizer.load(trained, beam_size=1).summarize(articles) == before
    assert not model.get_weights()[0].any()
    with pytest.raises(UserError, match="max_enc_steps"):
        Summarizer.from_model(model, max_enc_steps=900)


def test_rouge_is_what_score_prints(cli):
    references = [["The cat sat. It slept.", "A dog ran."], "Dr. Lee can't come.", None]
    summaries = ["<s> a dog ran home . </s>", "dr. lee ca n't come .", "anything"]
    write_lines(
        "r.jsonl",
        [
            {"summary": r[0], "other": r[1]} if isinstance(r, list) else {"summary": r, "other": ""}
            for r in references
        ],
    )
    write_lines("s.jsonl", [{"summary": summary} for summary in summaries])
    table = cli(
        "--mode=score", "--reference=r.jsonl", "--decoded=s.jsonl", "--summary_column=summary,other"
    ).out
    scores = pgn_keras.rouge(references, summaries)
    assert re.findall(r"([\d.]+) \[", table) == [f"{score:.2f}" for score in scores]
    with pytest.raises(UserError, match="3 references for 2"):
        pgn_keras.rouge(references, summaries[:2])
    with pytest.raises(TypeError, match="not one text"):
        pgn_keras.rouge("abc", "abc")


@pytest.mark.slow
def test_the_examples_in_docstrings():
    attempted = 0
    for found in pkgutil.walk_packages(pgn_keras.__path__, "pgn_keras."):
        results = doctest.testmod(
            importlib.import_module(found.name), extraglobs={"tf": tf, "keras": keras}
        )
        assert not results.failed, found.name
        attempted += results.attempted
    assert attempted > 20


@pytest.mark.slow
def test_the_examples_in_the_manual(tmp_path):
    """Each runs after those before it, except that the last has a process to itself."""
    *blocks, last = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)
    for program in ("\n".join(blocks), last):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        ended = subprocess.run(
            [sys.executable, "-c", program],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stderr[-3000:]
    assert "museum" in ended.stdout
