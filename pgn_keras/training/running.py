"""Makes or continues a run, from its command to its verdict."""

import contextlib
import dataclasses
import logging
import math
import signal
import sys
import time
from collections.abc import Iterator, Sequence

import tensorflow as tf

from data_pipeline.errors import UserError
from pgn_keras.layers.loss_term import LossTerm
from pgn_keras.settings.command import Command
from pgn_keras.storage.checkpoints import Checkpoint
from pgn_keras.storage.loading import refuse_dropping_coverage
from pgn_keras.storage.runs import Run, is_run, sole_writer
from pgn_keras.storage.weights import named_weights, snapshot
from pgn_keras.training.cluster import Cluster
from pgn_keras.training.inputs import Inputs, drop_unused_preparations, gather_inputs
from pgn_keras.training.learner import Learner
from pgn_keras.training.loop import Trainer
from pgn_keras.training.verdict import conclude, score_start

_log = logging.getLogger(__name__)


def train_run(
    command: Command, loss_terms: Sequence[LossTerm] = (), with_verdict: bool = True
) -> str:
    """Returns the verdict, or nothing where there is none."""
    options = command.options
    if options.restore_best_model or options.convert_to_coverage_model:
        _rewrite_latest_checkpoint(command)
        return ""
    deadline = (
        math.inf if options.max_minutes is None else time.monotonic() + 60 * options.max_minutes
    )
    cluster = Cluster()
    with (
        cluster.surviving_peers(),
        sole_writer(options.run_folder) if cluster.is_chief else contextlib.nullcontext(),
        _checking_numerics() if options.debug else contextlib.nullcontext(),
    ):
        inputs, trainer = _make_trainer(command, cluster, loss_terms)
        if (ending_signal := trainer.train(deadline)) is not None:
            signal.raise_signal(ending_signal)  # It was held back until the step was saved.
            sys.exit(128 + ending_signal)
        if with_verdict and cluster.is_chief:
            return conclude(inputs.run, trainer.learner, inputs.validation, options)
    return ""


def _make_trainer(
    command: Command, cluster: Cluster, loss_terms: Sequence[LossTerm]
) -> tuple[Inputs, Trainer]:
    """Checks everything, and only then writes to the run."""
    if cluster.is_chief:
        inputs = gather_inputs(command)
    cluster.anyone()
    if not cluster.is_chief:  # These now find the data prepared.
        inputs = gather_inputs(command)
    run, source, is_new = inputs.run, inputs.source, not is_run(inputs.run.folder)
    run = _with_loss_terms(run, loss_terms)
    checkpoint = None if is_new else _resume(run, command)
    if source:
        refuse_dropping_coverage(source.checkpoint.progress, command.settings)
        checkpoint = source.first_checkpoint(run.config, run.vocabulary)
        if cluster.is_chief:
            start = score_start(source, run.config, inputs.validation)
            run = dataclasses.replace(run, history=dataclasses.replace(run.history, start=start))
    trainer = Trainer(
        run,
        checkpoint,
        inputs.corpus,
        inputs.validation,
        cluster,
        not command.options.debug,
        loss_terms,
    )
    cluster.anyone()
    cluster.log_devices()
    if cluster.is_chief:
        if is_new:
            run.create(
                trainer.learner.progress,
                snapshot(named_weights(trainer.learner.model)),
            )
        else:
            run.save_settings()
        drop_unused_preparations(inputs)
    return inputs._replace(run=run), trainer


def _with_loss_terms(run: Run, loss_terms: Sequence[LossTerm]) -> Run:
    """A run holds no code, so it would otherwise go on under another objective, unnoticed."""
    names = [getattr(term, "name", "") for term in loss_terms]
    if missing := [name for name in run.history.loss_terms if name not in names]:
        raise UserError(
            f"{run.folder} was trained with the loss term {missing[0]!r}. Resume it from Python "
            f"with the same loss_terms, or start a new run with --pretrained={run.folder}"
        )
    return dataclasses.replace(run, history=dataclasses.replace(run.history, loss_terms=names))


def _resume(run: Run, command: Command) -> Checkpoint:
    checkpoint = run.load_checkpoint()
    refuse_dropping_coverage(checkpoint.progress, command.settings)
    _log.info("Resuming %s from step %d.", run.folder, checkpoint.progress.step)
    if run.config.max_steps > Run.open(run.folder).config.max_steps:  # More steps, more patience.
        return Checkpoint(
            dataclasses.replace(checkpoint.progress, stale_validations=0), checkpoint.arrays
        )
    return checkpoint


def _rewrite_latest_checkpoint(command: Command) -> None:
    """The original's two one-off flags. Neither needs data."""
    options = command.options
    run = Run.open(options.run_folder, command.settings, options.vocab_path)
    with sole_writer(run.folder):
        checkpoint = run.load_checkpoint("best" if options.restore_best_model else "latest")
        if options.convert_to_coverage_model:
            run = dataclasses.replace(run, config=run.config.updated({"coverage": True}))
            learner = Learner(run, checkpoint, tf.distribute.get_strategy())
            checkpoint = Checkpoint(learner.progress, dict(learner.arrays()))
        run.save_checkpoint(checkpoint.progress, checkpoint.arrays.items())
    state = "with" if checkpoint.progress.coverage else "without"
    _log.info("The latest checkpoint is now step %d, %s coverage.", checkpoint.progress.step, state)


@contextlib.contextmanager
def _checking_numerics() -> Iterator[None]:
    tf.debugging.enable_check_numerics(stack_height_limit=6)
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        if "Detected Infinity or NaN" not in error.message:
            raise
        _log.error("%s", error.message[error.message.index("!!!") :])
        raise UserError("--debug found a tensor that is not finite") from error
    finally:
        tf.debugging.disable_check_numerics()
