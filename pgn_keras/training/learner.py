"""A model and its optimizers, for one phase of training."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.corpus import Corpus
from pgn_keras.layers.loss_term import LossTerm
from pgn_keras.settings.config import Config
from pgn_keras.storage.checkpoints import Checkpoint, Progress
from pgn_keras.storage.loading import new_model
from pgn_keras.storage.runs import Run
from pgn_keras.storage.weights import named_weights, restore, snapshot
from pgn_keras.training.step import TrainStep
from pgn_keras.training.trials import Summarizers
from pgn_keras.training.validation import Evaluator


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
        loss_terms: Sequence[LossTerm] = (),
    ) -> None:
        progress = Progress() if checkpoint is None else checkpoint.progress
        if (with_coverage or wants_coverage(run.config, progress)) and not progress.coverage:
            progress = Progress(progress.step, progress.position, coverage=True)
        self.progress, self._strategy = progress, strategy
        with strategy.scope():
            self.model = new_model(run, loss_terms, coverage=progress.coverage)
            self.step = TrainStep(self.model, strategy, compiled)
        self.config = self.model.config
        self._variables = named_weights(self.model) | self.step.optimizers.state()
        if checkpoint is None:
            self.model.load_pretrained()
        else:
            restore(self._variables, checkpoint.arrays, may_add=True)

    def advance(self, **changes: object) -> None:
        self.progress = dataclasses.replace(self.progress, **changes)  # type: ignore[arg-type]

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        return snapshot(self._variables)

    def batches(self, corpus: Corpus) -> Iterator[tuple[Batch, tf.Tensor]]:
        """The rest of the stream: each batch, with the position after it."""
        config = self.config
        return iter(
            self.model.batcher.training_batches(
                corpus, config.batch_size, self.step.rows, config.seed, self.progress.position
            )
        )

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.model)

    @functools.cached_property
    def summarizers(self) -> Summarizers:
        return Summarizers(self.model)

    def release(self) -> None:
        """Frees its variables, since TensorFlow never lets go of a graph with a custom gradient."""
        kept = {id(weight) for term in self.model.loss_terms for weight in term.weights}
        for variable in (v for v in self._variables.values() if id(v) not in kept):
            for copy in self._strategy.experimental_local_results(variable.value):
                with tf.device(copy.device):
                    tf.raw_ops.AssignVariableOp(
                        resource=copy.handle, value=tf.zeros([0], copy.dtype)
                    )

    def take_weights(self, checkpoint: Checkpoint) -> None:
        restore(named_weights(self.model), checkpoint.arrays, may_add=True)
