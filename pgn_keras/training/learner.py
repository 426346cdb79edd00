"""A model and its optimizers, for one phase of training."""

import dataclasses
import functools
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.corpus import Corpus
from pgn_keras.checkpoints import Checkpoint, Progress
from pgn_keras.config import Config
from pgn_keras.run_directory import Run
from pgn_keras.training.evaluation import Evaluator
from pgn_keras.training.objective import Objective
from pgn_keras.training.step import TrainStep
from pgn_keras.training.trials import Summarizers
from pgn_keras.weights import named_weights, restore, snapshot


def wants_coverage(config: Config, progress: Progress) -> bool:
    due = config.coverage_from_step is not None and progress.step >= config.coverage_from_step
    return config.coverage or progress.coverage or due


class Learner:
    """Starts from `checkpoint`, or afresh. Coverage is on if the next step should have it."""

    def __init__(
        self,
        run: Run,
        checkpoint: Checkpoint | None,
        strategy: tf.distribute.Strategy,
        compiled: bool = True,
        with_coverage: bool = False,
    ) -> None:
        progress = Progress() if checkpoint is None else checkpoint.progress
        if (with_coverage or wants_coverage(run.config, progress)) and not progress.coverage:
            progress = Progress(progress.step, progress.position, coverage=True)
        self.progress = progress
        self.config = dataclasses.replace(run.config, coverage=progress.coverage)
        keras.utils.set_random_seed(self.config.seed)
        with strategy.scope():
            self.objective = Objective.build(self.config, run.vocabulary, run.assets, run.idf)
            self.step = TrainStep(self.objective, strategy, compiled)
        self._variables = named_weights(self.objective.variables) | self.step.optimizers.state()
        if checkpoint is None:
            self.objective.model.load_pretrained()
        else:
            restore(self._variables, checkpoint.arrays, training=True)

    def advance(self, **changes: object) -> None:
        self.progress = dataclasses.replace(self.progress, **changes)  # type: ignore[arg-type]

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        return snapshot(self._variables)

    def batches(self, corpus: Corpus) -> Iterator[tuple[Batch, tf.Tensor]]:
        """The rest of the stream: each batch, with the position after it."""
        config = self.config
        return iter(
            self.objective.model.batcher.training_batches(
                corpus, config.batch_size, self.step.rows, config.seed, self.progress.position
            )
        )

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.objective)

    @functools.cached_property
    def summarizers(self) -> Summarizers:
        return Summarizers(self.objective.model)

    def take_weights(self, checkpoint: Checkpoint) -> None:
        restore(named_weights(self.objective.variables), checkpoint.arrays, training=True)
