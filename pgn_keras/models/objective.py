"""The objective, and how Keras's `compile`, `fit`, `evaluate` and `predict` reach it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from pgn_keras.layers.base import Layer
from pgn_keras.layers.loss_term import Loss, Trace, token_mean
from pgn_keras.settings.config import Config


class Output(NamedTuple):
    """What a model makes of a batch under teacher forcing."""

    losses: dict[str, Loss]  # "loss" is the likelihood's.
    trace: Trace

    @property
    def examples(self) -> tf.Tensor:
        """[B]: 1 for an example, and 0 for a row that only fills out the batch."""
        return tf.cast(tf.reduce_any(self.trace.summary_mask, 1), tf.float32)

    @property
    def measures(self) -> dict[str, tf.Tensor]:
        """Each example's unweighted losses and its mean p_gen, [B]."""
        measures = {name: loss.per_example for name, loss in self.losses.items()}
        if self.trace.p_gen is not None:
            measures["p_gen"] = token_mean(self.trace.p_gen, self.trace.summary_mask)
        return measures


def make_optimizer(config: Config, **options: Any) -> keras.optimizers.Optimizer:
    if config.optimizer == "adagrad":
        # TensorFlow 1's Adagrad has no epsilon.
        return keras.optimizers.Adagrad(
            initial_accumulator_value=config.adagrad_init_acc, epsilon=0.0, **options
        )
    return keras.optimizers.Adam(epsilon=1e-8, **options)  # The value of Kingma and Ba.


class ObjectiveModel(Layer, keras.Model):
    """A model whose `call` maps a `Batch` to an `Output`. It needs no labels and no loss."""

    def objective(self, output: Output) -> tf.Tensor:
        """You et al. Eq. 15, summed over the examples. `fit` and the command both minimize it."""
        regularization = [tf.reduce_sum(output.examples) * loss for loss in self.losses]
        return tf.add_n([*(loss.total for loss in output.losses.values()), *regularization])

    def usual_optimizer(self) -> keras.optimizers.Optimizer:
        raise NotImplementedError

    def compile(self, optimizer: Any = None, loss: Any = None, **options: Any) -> None:
        """As in Keras. By default it takes the settings' optimizer, and compiles with XLA."""
        if loss is not None or options.get("metrics") or options.get("weighted_metrics"):
            raise ValueError("this model computes its own losses and metrics; add to `loss_terms`")
        options.setdefault("jit_compile", not options.get("run_eagerly"))
        super().compile(optimizer or self.usual_optimizer(), **options)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        return tf.math.divide_no_nan(self.objective(y_pred), tf.reduce_sum(y_pred.examples))

    def track_measures(self, names: Sequence[str]) -> None:
        """To Keras, "loss" is the whole objective, so the likelihood's has another name there."""
        self.means = [
            keras.metrics.Mean(name, "float32") for name in ("loss", "likelihood_loss", *names)
        ]

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.means)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Output, sample_weight: Any = None
    ) -> dict[str, tf.Tensor]:
        whole = self.compute_loss(y_pred=y_pred) * tf.ones_like(y_pred.examples)
        values = self._named_for_keras(y_pred) | {"loss": whole}
        for mean in self.means:
            mean.update_state(values[mean.name], y_pred.examples)
        return self.get_metrics_result()

    # Keras's own steps would take a batch, which is a tuple, for inputs, labels and weights.
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            output = self(batch, training=True)
            # Keras sums the replicas' gradients.
            loss = self.compute_loss(y_pred=output) / self.distribute_strategy.num_replicas_in_sync
            loss = self.optimizer.scale_loss(loss)
        self.optimizer.apply(
            dense_gradients(tape, loss, self.trainable_weights), self.trainable_weights
        )
        return self.compute_metrics(batch, None, output)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        return self.compute_metrics(batch, None, self(batch))

    def predict_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """The measures of each row, 0 where it only fills out a batch."""
        return self._named_for_keras(self(batch))

    def _named_for_keras(self, output: Output) -> dict[str, tf.Tensor]:
        measures = output.measures
        return {"likelihood_loss": measures.pop("loss"), **measures}


def dense_gradients(
    tape: tf.GradientTape, loss: tf.Tensor, weights: Sequence[keras.Variable]
) -> list[tf.Tensor]:
    """A sparse gradient has a row for each use of a word, which Keras would square apart."""
    values = [weight.value for weight in weights]
    return list(
        map(tf.convert_to_tensor, tape.gradient(loss, values, unconnected_gradients="zero"))
    )
