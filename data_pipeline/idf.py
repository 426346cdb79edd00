"""Inverse document frequencies, You et al. Eq. 14."""

from typing import NamedTuple, Self

import numpy as np

from data_pipeline.arrays import ArrayFile


class IdfTables(NamedTuple):
    source: np.ndarray  # [V], over articles
    target: np.ndarray  # [V], over summaries
    unknown_rate: float  # The share of the articles' tokens that the vocabulary lacks.

    @classmethod
    def from_arrays(cls, arrays: ArrayFile) -> Self:
        return cls(arrays["source"], arrays["target"], float(arrays["unknown_rate"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self._asdict().items()}
