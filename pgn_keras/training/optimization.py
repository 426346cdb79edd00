"""Keras optimizers for a model's parameter groups."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from pgn_keras.config import Config
from pgn_keras.models.interface import ParameterGroup

_SLOTS = {"adam": ("momentum", "velocity"), "adagrad": ("accumulator",)}


class Optimizers:
    """One optimizer for each group.

    They are driven through `update_step`. Keras's `apply` would sum gradients across replicas
    itself, after clipping each replica's, and cannot be compiled under a strategy.
    """

    def __init__(self, config: Config, groups: dict[str, ParameterGroup]) -> None:
        self._config, self._groups = config, groups
        self._optimizers = {name: self._make(group) for name, group in groups.items()}

    def learning_rates(self, rate: Callable[[ParameterGroup], float]) -> list[float]:
        return list(map(rate, self._groups.values()))

    def update(self, gradients: Sequence[tf.Tensor], learning_rates: tf.Tensor) -> None:
        """Updates this replica's copy of the variables, which are in the groups' order."""
        remaining = iter(gradients)
        for index, (name, group) in enumerate(self._groups.items()):
            for variable in group.variables:
                self._optimizers[name].update_step(next(remaining), variable, learning_rates[index])

    def count_update(self, applied: tf.Tensor) -> None:
        for optimizer in self._optimizers.values():
            counter = optimizer.iterations.value
            counter.assign_add(tf.cast(applied, counter.dtype))

    def state(self) -> dict[str, keras.Variable]:
        """Every variable, under a name that depends only on the weight that it belongs to."""
        kind, state = self._config.optimizer, {}
        for name, optimizer in self._optimizers.items():
            state[f"{kind}/iterations/{name}"] = optimizer.iterations
            slots = {variable.name: variable for variable in optimizer.variables}
            for variable in self._groups[name].variables:
                for slot in _SLOTS[kind]:
                    state[f"{kind}/{slot}/{variable.path}"] = slots[
                        f"{variable.path.replace('/', '_')}_{slot}"
                    ]
        return state

    def _make(self, group: ParameterGroup) -> keras.optimizers.Optimizer:
        if self._config.optimizer == "adagrad":
            # TensorFlow 1's Adagrad has no epsilon.
            optimizer = keras.optimizers.Adagrad(
                initial_accumulator_value=self._config.adagrad_init_acc, epsilon=0.0
            )
        else:
            optimizer = keras.optimizers.Adam(epsilon=1e-8)  # The value of Kingma and Ba.
        optimizer.build(group.variables)
        return optimizer
