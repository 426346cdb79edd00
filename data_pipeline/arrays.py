"""Named arrays in one `.npz` file, whose checksums show any damage."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from data_pipeline.errors import UserError
from data_pipeline.files import atomic_file


class DamagedFileError(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged")


def write_arrays(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """Like `numpy.savez`, but atomic and with one array in memory at a time."""
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


class ArrayFile:
    """An open `.npz` file. It stays readable if another process deletes or replaces it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise DamagedFileError(path) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.close()

    def __getitem__(self, name: str) -> np.ndarray:
        try:
            # Read whole, so that the checksum is tested before NumPy trusts the header's shape.
            return np.load(io.BytesIO(self._archive.read(f"{name}.npy")), allow_pickle=False)
        except Exception as error:  # zipfile has a different error for each kind of damage.
            raise DamagedFileError(self.path) from error
