"""One update: the same code on a CPU, on several GPUs and on several machines."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.errors import UserError
from pgn_keras.models.interface import ParameterGroup, SummarizationModel
from pgn_keras.models.objective import dense_gradients
from pgn_keras.process.program import compiling
from pgn_keras.training.optimization import Optimizers
from pgn_keras.training.schedule import learning_rate

Measures = dict[str, tf.Tensor]


class TrainStep:
    """Two XLA programs, `gradients` and `update`, with the sum across replicas between them.

    Every replica is handed the whole batch and takes its own rows, so that the result does not
    depend on how many there are. Make it, and `model`, in the strategy's scope.
    """

    def __init__(
        self, model: SummarizationModel, strategy: tf.distribute.Strategy, compiled: bool = True
    ) -> None:
        self._model, self._config, self._strategy = model, model.config, strategy
        self.optimizers = Optimizers(model)
        parts = strategy.num_replicas_in_sync * self._config.accumulation_steps
        self._part_rows = math.ceil(self._config.batch_size / parts)
        self.rows = self._part_rows * parts  # What a batch must be filled out to.

        def program(function: Any) -> Any:
            return tf.function(function, jit_compile=compiled, autograph=False)

        self.gradients, self.update = program(self._gradients), program(self._update)
        self._widths: set[int] = set()  # Those compiled so far.
        self._run = tf.function(self._distributed, autograph=False)

    def would_compile(self, batch: Batch) -> bool:
        return batch.source_ids.shape[1] not in self._widths

    def __call__(
        self, batch: Batch, step: int, rate: Callable[[ParameterGroup], float] | None = None
    ) -> dict[str, float]:
        """Makes the step with this number, counted from 1, and returns its mean measures.

        `rate` overrules the step's own learning rates. If `gradient_norm` is not finite, nothing
        was changed.
        """
        rates = self.optimizers.learning_rates(
            rate or (lambda group: learning_rate(self._config, group, step))
        )
        with compiling() if self.would_compile(batch) else contextlib.nullcontext():
            measures = self._run(batch, tf.constant(step), tf.constant(rates, tf.float32))
        self._widths.add(batch.source_ids.shape[1])
        return {name: float(value) for name, value in measures.items()} | {
            "learning_rate": rates[0]
        }

    def _distributed(self, batch: Batch, step: tf.Tensor, rates: tf.Tensor) -> Measures:
        per_replica = self._strategy.run(self._on_replica, (batch, step, rates))
        measures = self._strategy.experimental_local_results(per_replica)[0]
        self.optimizers.count_update(tf.math.is_finite(measures["gradient_norm"]))
        return measures

    def _on_replica(self, batch: Batch, step: tf.Tensor, rates: tf.Tensor) -> Measures:
        context, parts = tf.distribute.get_replica_context(), self._config.accumulation_steps
        examples = tf.math.count_nonzero(batch.target_lengths, dtype=tf.float32)

        def part(index: tf.Tensor) -> Any:
            number = tf.cast(context.replica_id_in_sync_group, tf.int32) * parts + index
            own = tf.nest.map_structure(
                lambda x: tf.gather(tf.reshape(x, [-1, self._part_rows, *x.shape[1:]]), number),
                batch,
            )
            return self.gradients(own, examples, tf.stack([step, number]))

        sums = part(tf.constant(0))
        if parts > 1:
            _, sums = tf.while_loop(
                lambda index, _: index < parts,
                lambda index, sums: (
                    index + 1,
                    tf.nest.map_structure(tf.add, sums, _after(sums, part, index)),
                ),
                (1, sums),
                parallel_iterations=1,
            )
        if context.num_replicas_in_sync > 1:
            sums = context.all_reduce(tf.distribute.ReduceOp.SUM, sums)
        gradients, measures = sums
        norm = tf.linalg.global_norm(gradients)  # As fast uncompiled, and a second sooner.
        tf.cond(tf.math.is_finite(norm), lambda: self.update(gradients, norm, rates), lambda: None)
        return {**measures, "gradient_norm": norm}

    def _gradients(
        self, batch: Batch, examples: tf.Tensor, part: tf.Tensor
    ) -> tuple[list[tf.Tensor], Measures]:
        """This part's share of the mean gradient, and of the mean measures, over `examples`."""
        # Dropout is a function of the seed, the step and the part, so there is no state to save.
        generators = [v for v in self._model.variables if v.name == "seed_generator_state"]
        seeds = tf.random.split(tf.random.fold_in(part, self._config.seed), len(generators))
        states = list(zip(generators, tf.unstack(seeds), strict=True))
        with keras.StatelessScope(states, collect_losses=True) as scope, tf.GradientTape() as tape:
            output = self._model(batch, training=True)
            mean = self._model.objective(output) / examples
        if any(scope.get_current_value(w) is not None for w in self._model.non_trainable_weights):
            raise UserError("a loss term changes a weight as it runs, which only `fit` can keep")
        shares = {name: tf.reduce_sum(x) / examples for name, x in output.measures.items()}
        return dense_gradients(tape, mean, self.optimizers.variables), shares | {"total_loss": mean}

    def _update(self, gradients: list[tf.Tensor], norm: tf.Tensor, rates: tf.Tensor) -> None:
        limit = self._config.max_grad_norm
        scale = limit / tf.maximum(norm, limit) if limit else 1.0
        self.optimizers.update([scale * gradient for gradient in gradients], rates)


def _after(earlier: Any, function: Any, argument: tf.Tensor) -> Any:
    """Keeps parts from running side by side, which would undo accumulation's saving of memory."""
    with tf.control_dependencies(tf.nest.flatten(earlier)):
        return function(tf.identity(argument))
