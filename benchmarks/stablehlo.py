"""The training and decoding programs as StableHLO, to run where TensorFlow is not installed."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.job import DECODE_STEPS, Job
from data_pipeline.batching import Batch
from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.training.inputs import gather_inputs
from pgn_keras.training.learner import Learner


def write_programs(job: Job, folder: Path) -> None:
    """Writes NAME.mlir, NAME.npz with the arguments of its `main`, and NAME.expected.npz."""
    inputs = gather_inputs(job.command())
    learner = Learner(inputs.run, None, tf.distribute.get_strategy())
    batches = (
        batch for batch, _ in learner.batches(inputs.corpus) if batch.source_ids.shape[1] == 400
    )
    first, second = next(batches), next(batches)

    @tf.function(jit_compile=True, autograph=False)
    def train(*columns: tf.Tensor) -> list[tf.Tensor]:
        examples = tf.math.count_nonzero(columns[-1], dtype=tf.float32)
        gradients, measures = learner.step.gradients(Batch(*columns), examples, tf.constant([1, 0]))
        norm = tf.linalg.global_norm(gradients)
        learner.step.update(gradients, norm, tf.constant([learner.config.learning_rate]))
        return [measures["total_loss"], norm]

    config = dataclasses.replace(
        learner.config, min_dec_steps=DECODE_STEPS, max_dec_steps=DECODE_STEPS
    )
    sources = [tf.concat(pair, 0) for pair in zip(first[:2], second[:2], strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    search = BeamSearch(learner.model, config).search
    _write(folder / "decode", tf.function(lambda *a: search(*a), jit_compile=True), sources)
    _write(folder / "train", train, list(first[:4]))


def _write(stem: Path, program: Any, arguments: list[tf.Tensor]) -> None:
    stem.with_suffix(".mlir").write_text(
        program.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
    )
    traced = program.get_concrete_function(*arguments)
    variables = {id(variable.handle): variable for variable in traced.variables}
    captured = [variables.get(id(tensor), tensor) for tensor in traced.captured_inputs]
    np.savez(stem.with_suffix(".npz"), *(tensor.numpy() for tensor in [*arguments, *captured]))
    np.savez(stem.with_suffix(".expected.npz"), *program(*arguments))
