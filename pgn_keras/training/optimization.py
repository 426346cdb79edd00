"""Keras optimizers for a model's parameter groups."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from pgn_keras.models.interface import ParameterGroup, SummarizationModel
from pgn_keras.models.objective import make_optimizer

_SLOTS = {"adam": ("momentum", "velocity"), "adagrad": ("accumulator",)}


class Optimizers:
    """One optimizer for each group.

    They are driven through `update_step`. Keras's `apply` would sum gradients across replicas
    itself, after clipping each replica's, and cannot be compiled under a strategy.
    """

    def __init__(self, model: SummarizationModel) -> None:
        self._model, self._groups = model, model.parameter_groups()
        self._optimizers = {name: make_optimizer(model.config) for name in self._groups}
        for name, group in self._groups.items():
            self._optimizers[name].build(group.variables)
        self.variables = [v for group in self._groups.values() for v in group.variables]

    def learning_rates(self, rate: Callable[[ParameterGroup], float]) -> list[float]:
        return list(map(rate, self._groups.values()))

    def update(self, gradients: Sequence[tf.Tensor], learning_rates: tf.Tensor) -> None:
        """Updates this replica's copy of the variables, given in the order of `variables`."""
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
        kind, state = self._model.config.optimizer, {}
        for name, optimizer in self._optimizers.items():
            state[f"{kind}/iterations/{name}"] = optimizer.iterations
            slots = {variable.name: variable for variable in optimizer.variables}
            for variable in self._groups[name].variables:
                for slot in _SLOTS[kind]:
                    state[f"{kind}/{slot}/{self._model.weight_name(variable)}"] = slots[
                        f"{variable.path.replace('/', '_')}_{slot}"
                    ]
        return state
