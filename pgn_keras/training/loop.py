"""The training loop: steps, checkpoints, validation, and when to stop."""

import contextlib
import gc
import logging
import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from data_pipeline.corpus import Corpus
from data_pipeline.errors import UserError
from data_pipeline.examples import Example
from pgn_keras.evaluation.rouge import Rouge
from pgn_keras.layers.loss_term import LossTerm
from pgn_keras.process.exits import ending_signals
from pgn_keras.process.heap import trimming
from pgn_keras.process.program import compiling
from pgn_keras.storage.checkpoints import Checkpoint
from pgn_keras.storage.runs import Run
from pgn_keras.training.cluster import Cluster
from pgn_keras.training.learner import Learner
from pgn_keras.training.schedule import Schedule
from pgn_keras.training.tensorboard import Board
from pgn_keras.training.validation import Means

LONGEST_STREAK = 10  # Of skipped updates.
_SECONDS_BETWEEN_LINES = 30  # Where there is no terminal for a progress bar.

_log = logging.getLogger(__name__)


class Trainer:
    """Every machine takes the same steps. Only the chief validates and writes."""

    def __init__(
        self,
        run: Run,
        checkpoint: Checkpoint | None,
        corpus: Corpus,
        validation: Sequence[Example],
        cluster: Cluster,
        compiled: bool = True,
        loss_terms: Sequence[LossTerm] = (),
    ) -> None:
        self._run, self._config, self._corpus, self._validation = (
            run,
            run.config,
            corpus,
            validation,
        )
        self._cluster, self._compiled, self._loss_terms = cluster, compiled, loss_terms
        self.learner = Learner(run, checkpoint, cluster.strategy, compiled, loss_terms=loss_terms)
        self._saved = self.learner.progress if checkpoint is None else checkpoint.progress
        self._streak = 0
        self._has_validated = False  # In this phase, whose programs it has then compiled.
        self._recent: dict[str, list[float]] = defaultdict(list)
        self._seconds = self._examples = self._last_line = 0.0
        self._signals: list[int] = []

    def train(self, deadline: float = math.inf) -> int | None:
        """Trains up to a limit, or to `deadline` on the monotonic clock. Returns any signal."""
        config, chief, step = self._config, self._cluster.is_chief, self.learner.progress.step
        self._schedule = Schedule(config, self._run.history.scalable, step, deadline)
        if step >= config.max_steps or self._cluster.anyone(self._has_ended_early()):
            if config.coverage:  # It may have been added just now.
                self._save()
            flag = "--max_steps" if step >= config.max_steps else "--patience"
            _log.info("The run is at step %d; raise %s to go on.", step, flag)
            return None
        if (config.coverage_from_step or 0) >= config.max_steps and not config.coverage:
            _log.warning("Coverage will not be turned on: --coverage_from_step is past the end.")
        self._board = Board(self._run.folder / "tensorboard") if chief else None
        self._bar = tqdm(
            total=config.max_steps,
            initial=step,
            bar_format="{percentage:3.0f}%|{bar}| {remaining} left{postfix}",
            smoothing=0.02,
            disable=None if chief else True,
        )
        loggers = [logging.getLogger("pgn_keras")] if not self._bar.disable else []
        with (
            self._deferring_signals(),
            self._bar,
            logging_redirect_tqdm(loggers),
            self._corpus.reporting_damage(),
        ):
            while self._wants_coverage() or self._train_phase():
                self._begin_coverage()
            self._save()
        if self._board is not None:
            self._board.embeddings(self.learner.model)
            _log.info("Saved step %d in %s.", self._saved.step, self._run.folder)
        return self._signals[0] if self._signals else None

    def _train_phase(self) -> bool:
        """Returns True if it stopped only because coverage is due."""
        config, learner, schedule = self._config, self.learner, self._schedule
        started = time.perf_counter()
        for batch, position in learner.batches(self._corpus):
            before, compiles = schedule.place, learner.step.would_compile(batch)
            schedule.advance(learner.progress.coverage)
            if schedule.is_timed:  # Every machine must use the same rate.
                schedule.place = self._cluster.mean(schedule.place)
            step = schedule.step
            measures = learner.step(batch, step, schedule.rate)
            learner.advance(step=step, position=int(position))
            seconds = time.perf_counter() - started
            schedule.note_duration(seconds, compiles, learner.progress.coverage)
            self._seconds += seconds
            self._examples += np.count_nonzero(batch.target_lengths)
            if compiles:  # That time says nothing about the time that is left.
                self._bar.unpause()
            self._bar.update(int(schedule.place) - self._bar.n)
            self._record(measures)

            is_last = self._cluster.anyone(schedule.is_out_of_time) or step >= config.max_steps
            if step % config.log_every == 0 or is_last:
                self._log_recent()
            if self._validation_is_due(before) or is_last:
                self._validate()
            if step % config.checkpoint_every == 0:
                self._save()
            if self._cluster.anyone(is_last or bool(self._signals) or self._has_ended_early()):
                return False
            if self._wants_coverage():
                return True
            started = time.perf_counter()
        raise AssertionError("the stream of batches is endless")

    def _validation_is_due(self, place_before: float) -> bool:
        every, schedule = self._config.eval_every, self._schedule
        if self._config.fit_to_data and "eval_every" not in self._run.history.explicit:
            return schedule.place // every > place_before // every
        return schedule.step % every == 0

    def _wants_coverage(self) -> bool:
        """A run that is fitted to its data does not overfit while it waits for coverage."""
        if self.learner.progress.coverage:
            return False
        may_hasten = self._may_hasten_coverage and self._cluster.anyone(self._has_stalled())
        return self._schedule.coverage_is_due or may_hasten

    @property
    def _may_hasten_coverage(self) -> bool:
        is_ours = "coverage_from_step" in self._run.history.scalable and self._config.fit_to_data
        return is_ours and self._schedule.coverage_to_come(self.learner.progress.coverage)

    def _begin_coverage(self) -> None:
        self._save()
        progress, arrays = self.learner.progress, dict(self.learner.arrays())
        _log.info("Turning coverage on at step %d.", progress.step)
        if self._may_hasten_coverage and self._cluster.anyone(progress.stale_validations > 0):
            best = self._run.load_checkpoint("best")
            if not best.progress.coverage:
                _log.info("Going back to the weights of step %d.", best.progress.step)
                arrays = best.arrays
        self._has_validated = False
        self.learner.release()
        del self.learner
        gc.collect()  # Traced functions are held in cycles.
        self.learner = Learner(
            self._run,
            Checkpoint(progress, arrays),
            self._cluster.strategy,
            self._compiled,
            True,
            self._loss_terms,
        )
        # Once a checkpoint with coverage is the best, this step could not be made again.
        self._save()

    def _record(self, measures: dict[str, float]) -> None:
        if math.isfinite(measures["gradient_norm"]):
            self._streak = 0
            for name, value in measures.items():
                self._recent[name].append(value)
            return
        self._streak += 1
        _log.warning(
            "Step %d: the gradient is not finite, so the update was skipped.",
            self.learner.progress.step,
        )
        if self._streak >= LONGEST_STREAK:
            raise UserError(
                f"{LONGEST_STREAK} gradients in a row were not finite; the run stays at step "
                f"{self._saved.step}. Lower --lr, or find the cause with --debug"
            )

    def _log_recent(self) -> None:
        means = {name: float(np.mean(values)) for name, values in self._recent.items()}
        speed = self._examples / self._seconds
        self._recent.clear()
        self._examples = self._seconds = 0.0
        if self._board is None:
            return
        step = self.learner.progress.step
        self._board.scalars("train", means | {"examples_per_second": speed}, step)
        losses = [f"{name} {value:.3f}" for name, value in means.items() if name.endswith("loss")]
        status = ", ".join([*losses, f"{speed:.1f} examples/s"])
        self._bar.set_postfix_str(f"step {step}, {status}", refresh=False)
        if self._bar.disable and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            _log.info("Step %d of %d: %s", step, self._config.max_steps, status)
            self._last_line = time.monotonic()

    def _validate(self) -> None:
        if self._board is None or not self._validation or self._streak:
            return
        # Its work space and the step's would otherwise both stay in memory.
        with trimming() if self._has_validated else compiling():
            self._measure_and_keep_best(self._board)
        self._has_validated = True

    def _measure_and_keep_best(self, board: Board) -> None:
        learner, step = self.learner, self.learner.progress.step
        means = Means(learner.evaluator)
        for example, measures in learner.evaluator(self._validation):
            if self._signals:
                return  # Whoever sent it will not wait long for the checkpoint.
            means.add(example, measures)
        values = means.values
        documents = [
            example.document for example in self._validation[: self._config.rouge_examples]
        ]
        if documents:
            trial = learner.summarizers.try_out(learner.config, documents)
            values |= zip(Rouge._fields, trial.scores.mean(0).tolist(), strict=True)
            board.samples(trial.results, step)
        board.scalars("validation", values, step)
        board.embeddings(learner.model)
        _log.info(
            "Step %d, validation: %s", step, ", ".join(f"{k} {v:.3f}" for k, v in values.items())
        )

        before, loss = learner.progress, means.selection_loss
        if before.loss is None or before.loss_data != means.data_digest or loss < before.loss:
            learner.advance(loss=loss, loss_data=means.data_digest, stale_validations=0)
            self._run.offer_best(learner.progress, learner.arrays(), rules=True)
        else:
            learner.advance(stale_validations=before.stale_validations + 1)

    def _has_stalled(self) -> bool:
        stale = self.learner.progress.stale_validations
        return bool(self._validation) and 0 < self._config.patience <= stale

    def _has_ended_early(self) -> bool:
        if not self._has_stalled() or self._schedule.coverage_to_come(
            self.learner.progress.coverage
        ):
            return False
        _log.info("Stopping early: no gain in %d validations.", self._config.patience)
        return True

    def _save(self) -> None:
        # During a streak the weights are suspect, and would push out older ones that are not.
        if self._cluster.is_chief and self.learner.progress != self._saved and not self._streak:
            self._run.save_checkpoint(self.learner.progress, self.learner.arrays())
            self._saved = self.learner.progress

    @contextlib.contextmanager
    def _deferring_signals(self) -> Iterator[None]:
        """A signal to end lets the step finish and be saved. A second Ctrl-C does not wait."""

        def note(number: int, _: object) -> None:
            if number == signal.SIGINT and number in self._signals:
                raise KeyboardInterrupt
            self._signals.append(number)

        is_main = threading.current_thread() is threading.main_thread()  # No other gets signals.
        numbers = (signal.SIGINT, *ending_signals()) if is_main else ()
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
