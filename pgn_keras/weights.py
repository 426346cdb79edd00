"""Moves values between Keras variables and a checkpoint's named arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from data_pipeline.errors import UserError
from pgn_keras.checkpoints import WEIGHTS

Variables = Mapping[str, Any]


def named_weights(variables: Sequence[Any]) -> dict[str, Any]:
    named = {WEIGHTS + variable.path: variable for variable in variables}
    if len(named) != len(variables):
        raise ValueError("two weights have the same path")
    return named


def snapshot(variables: Variables) -> Iterator[tuple[str, np.ndarray]]:
    return ((name, variable.numpy()) for name, variable in variables.items())


def restore(variables: Variables, arrays: Mapping[str, np.ndarray], training: bool = False) -> None:
    """Assigns by name. Training may add coverage, a reconstructor or an optimizer to a run."""
    for name, variable in variables.items():
        is_reconstructor = name.startswith(f"{WEIGHTS}reconstructor")
        may_be_new = (
            is_reconstructor or name.endswith("coverage_vector") or not name.startswith(WEIGHTS)
        )
        if name in arrays and arrays[name].shape == tuple(variable.shape):
            variable.assign(arrays[name])
        elif name in arrays or not may_be_new:
            raise UserError(f"the checkpoint does not fit the run's configuration, at {name}")
        elif not training:
            raise UserError("this --recon has weights that the checkpoint was not trained with")
