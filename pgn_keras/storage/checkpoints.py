"""A checkpoint: one `.npz` file of named arrays, and a record of how far training had come."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from data_pipeline.arrays import ArrayFile, DamagedFileError, write_arrays
from data_pipeline.errors import UserError

WEIGHTS = "weights/"  # The prefix of the model's arrays. The others are the optimizer's.
NO_ARRAYS = "none/"  # A prefix that reads only the progress.
_INDEX = "index"

NamedArrays = Iterable[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Progress:
    step: int = 0
    position: int = 0  # In the stream of training examples.
    coverage: bool = False  # Whether these weights use coverage.
    loss: float | None = None  # The lowest validation loss so far.
    loss_data: str = ""  # A digest of the examples that `loss` was measured on.
    stale_validations: int = 0  # How many have been made since that loss.


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path, prefix: str = "") -> Self:
        """Reads the arrays whose names begin with `prefix`."""
        with ArrayFile(path) as file:
            progress, names = _read_index(file)
            return cls(progress, {name: file[name] for name in names if name.startswith(prefix)})


def read_progress(path: Path) -> Progress:
    with ArrayFile(path) as file:
        return _read_index(file)[0]


def write_checkpoint(path: Path, progress: Progress, arrays: NamedArrays) -> None:
    """Writes all of it or nothing, and never a number that is not finite."""
    names = []

    def checked() -> Iterator[tuple[str, np.ndarray]]:
        for name, array in arrays:
            if not np.isfinite(array).all():
                raise UserError(
                    f"{name} is not finite at step {progress.step}, so nothing was saved"
                )
            names.append(name)
            yield name, array

    def index() -> Iterator[tuple[str, np.ndarray]]:
        # The archive's own list of names has no checksum.
        record = {"progress": dataclasses.asdict(progress), "names": names}
        yield _INDEX, np.frombuffer(json.dumps(record).encode(), np.uint8)

    write_arrays(path, itertools.chain(checked(), index()))


def _read_index(file: ArrayFile) -> tuple[Progress, list[str]]:
    try:
        record = json.loads(file[_INDEX].tobytes())
        return Progress(**record["progress"]), record["names"]
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(file.path) from error
