"""Moves values between Keras variables and a checkpoint's named arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from data_pipeline.errors import UserError
from pgn_keras.models import SummarizationModel
from pgn_keras.storage.checkpoints import WEIGHTS

Variables = Mapping[str, Any]


def named_weights(model: SummarizationModel) -> dict[str, Any]:
    weights = model.stored_weights
    named = {WEIGHTS + model.weight_name(weight): weight for weight in weights}
    if len(named) != len(weights):
        raise ValueError("two of the model's layers have the same name")
    return named


def snapshot(variables: Variables) -> Iterator[tuple[str, np.ndarray]]:
    return ((name, variable.numpy()) for name, variable in variables.items())


def restore(variables: Variables, arrays: Mapping[str, np.ndarray], may_add: bool = False) -> None:
    """Assigns by name. Training `may_add` coverage, a loss term or an optimizer to a run."""
    for name, variable in variables.items():
        is_term = name.startswith((f"{WEIGHTS}reconstructor", f"{WEIGHTS}term."))
        may_be_new = is_term or name.endswith("coverage_vector") or not name.startswith(WEIGHTS)
        if name in arrays and arrays[name].shape == tuple(variable.shape):
            variable.assign(arrays[name])
        elif name in arrays or not may_be_new:
            raise UserError(f"the checkpoint does not fit the run's configuration, at {name}")
        elif not may_add:
            raise UserError("this --recon has weights that the checkpoint was not trained with")
