"""Measures of training. Each runs in a process of its own."""

import contextlib
import itertools
import statistics
import time
from collections import defaultdict
from typing import Any
from unittest import mock

import numpy as np
import psutil
import tensorflow as tf

from benchmarks.job import SEQUENCE_FLOP, Figures, Job, Yardstick, peak_gigabytes, training_flop
from data_pipeline.batching import Batch
from pgn_keras import cli
from pgn_keras.training.inputs import gather_inputs
from pgn_keras.training.learner import Learner
from pgn_keras.training.loop import Trainer
from pgn_keras.training.step import TrainStep

VARIANTS = {
    "plain": [],
    "embedding": ["--recon=embedding"],
    "idf": ["--recon=idf"],
    "words": ["--recon=words"],
    "sequence": ["--recon=sequence"],
    "nie": ["--decoder_attention", "--multi_hop"],
    "leafnats": ["--model=leafnats", "--nocoverage"],
}


def train(job: Job, *flags: str) -> Figures:
    """--mode=train itself, with a clock around each step. A shape's first step is not counted."""
    real_step, shapes = TrainStep.__call__, set()
    totals: Figures = defaultdict(float)
    state: dict[str, Any] = {}

    def timed_step(self: TrainStep, batch: Batch, step: int, rate: Any) -> dict[str, float]:
        started = time.time()
        measures = real_step(self, batch, step, rate)
        if not state:
            state.update(first=time.time() - psutil.Process().create_time(), yardstick=Yardstick())
        elif tuple(batch.source_ids.shape) in shapes:
            totals["seconds"] += time.time() - state["ended"]
            totals["waiting"] += started - state["ended"]
            totals["flop"] += training_flop(batch.source_lengths, batch.target_lengths)
            totals["examples"] += np.count_nonzero(batch.target_lengths)
        shapes.add(tuple(batch.source_ids.shape))
        state["yardstick"].sample()
        state["ended"] = time.time()
        return measures

    with mock.patch.object(TrainStep, "__call__", timed_step):
        cli.run(job.command(f"--max_steps={job.steps}", *flags))
    rate = state["yardstick"].flop_per_second
    return {
        "examples/s": totals["examples"] / totals["seconds"],
        "efficiency, %": 100 * totals["flop"] / totals["seconds"] / rate,
        "matrix product, GFLOP/s": rate / 1e9,
        "between steps (input and logging), %": 100 * totals["waiting"] / totals["seconds"],
        "command to first step, s": state["first"],
        "peak memory, GB": peak_gigabytes(),
    }


def train_small(job: Job) -> Figures:
    return _everyday(job, "small")


def train_cpu(job: Job) -> Figures:
    return _everyday(job, "cpu")


def _everyday(job: Job, preset: str) -> Figures:
    """Useful work is counted for the standard job only, so these have no efficiency."""
    figures = train(job, f"--preset={preset}", "--nofit_to_data")
    return {name: value for name, value in figures.items() if not name.startswith("efficiency")}


def memory(job: Job) -> Figures:
    """Peak memory with no yardstick in the process."""
    return _peak(job, f"--max_steps={job.steps}")


def memory_validating(job: Job) -> Figures:
    """Through both phases of coverage, with two validations in each."""
    validation = [f"--eval_data_path={job.data}", "--eval_examples=16", "--eval_every=3"]
    return _peak(job, *validation, "--nocoverage", "--coverage_from_step=6", "--max_steps=12")


def memory_long(job: Job) -> Figures:
    return _peak(job, "--max_steps=5", "--max_enc_steps=800", "--max_dec_steps=200")


def memory_sequence(job: Job) -> Figures:
    return _peak(job, "--max_steps=5", "--recon=sequence")


def _peak(job: Job, *flags: str) -> Figures:
    with contextlib.redirect_stdout(None):  # The verdict.
        cli.run(job.command(*flags))
    return {"peak memory, GB": peak_gigabytes()}


def variants(job: Job) -> Figures:
    """Each variant's step against the plain one, taken in turn on the same batches."""
    inputs = {name: gather_inputs(job.command(*flags)) for name, flags in VARIANTS.items()}
    learners = {
        name: Learner(i.run, None, tf.distribute.get_strategy()) for name, i in inputs.items()
    }
    stream = (batch for batch, _ in learners["plain"].batches(inputs["plain"].corpus))
    first, *batches = itertools.islice(
        (b for b in stream if b.source_ids.shape[1] == 400), job.steps // 4 + 1
    )
    for learner in learners.values():
        learner.step(first, 1)
    yardstick, seconds = Yardstick(), defaultdict(list)
    for batch, (name, learner) in itertools.product(batches, learners.items()):
        started = time.perf_counter()
        learner.step(batch, 1)
        seconds[name].append(time.perf_counter() - started)
        yardstick.sample()
    plain = np.array(seconds.pop("plain"))
    added_flop = 3 * SEQUENCE_FLOP * sum(float(np.sum(batch.source_lengths)) for batch in batches)
    added_rate = added_flop / (sum(seconds["sequence"]) - plain.sum())
    figures = {
        f"{name} / plain": statistics.median(times / plain) for name, times in seconds.items()
    }
    return figures | {
        "sequence, efficiency on its added work, %": 100 * added_rate / yardstick.flop_per_second
    }


def compilation(job: Job) -> Figures:
    """In each phase, what the first step and the first validation take beyond the second."""
    seconds = defaultdict(list)

    def clocked(owner: type, name: str) -> Any:
        real = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = real(*arguments)
            seconds[owner].append(time.perf_counter() - started)
            return result

        return mock.patch.object(owner, name, call)

    validation = [f"--eval_data_path={job.data}", "--eval_examples=16", "--eval_every=1"]
    phases = ["--nocoverage", "--coverage_from_step=2", "--max_steps=4"]
    with clocked(TrainStep, "__call__"), clocked(Trainer, "_validate"):
        cli.run(job.command(*validation, *phases, "--recon=idf"))
    steps, validations = (sum(times[::2]) - sum(times[1::2]) for times in seconds.values())
    yardstick = Yardstick()
    for _ in range(10):
        yardstick.sample()
    return {
        "two phases of training, s": steps,
        "their validation, s": validations,
        "matrix product, GFLOP/s": yardstick.flop_per_second / 1e9,
    }


def pipeline(job: Job) -> Figures:
    inputs = gather_inputs(job.command())
    batches = Learner(inputs.run, None, tf.distribute.get_strategy()).batches(inputs.corpus)
    next(batches)
    started = time.perf_counter()
    examples = sum(
        np.count_nonzero(batch.target_lengths) for batch, _ in itertools.islice(batches, 2500)
    )
    return {"examples/s": examples / (time.perf_counter() - started)}


def endurance(job: Job) -> Figures:
    """Resident memory over 20,000 steps of a small model, with validation and checkpoints."""
    real_step, figures = TrainStep.__call__, {}

    def watched_step(self: TrainStep, batch: Batch, step: int, rate: Any) -> dict[str, float]:
        if step % 5000 == 0:
            figures[f"memory at step {step}, MB"] = psutil.Process().memory_info().rss / 1e6
        return real_step(self, batch, step, rate)

    small = [
        "--hidden_dim=16",
        "--emb_dim=16",
        "--vocab_size=500",
        "--max_enc_steps=40",
        "--max_dec_steps=12",
    ]
    flags = [*small, "--min_dec_steps=2", "--batch_size=4", "--recon=idf", "--eval_examples=32"]
    with mock.patch.object(TrainStep, "__call__", watched_step):
        cli.run(job.command(*flags, f"--eval_data_path={job.data}", "--max_steps=20000"))
    return figures
