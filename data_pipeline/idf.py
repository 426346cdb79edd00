"""Inverse document frequencies, You et al. Eq. 14."""

from typing import NamedTuple, Self

import numpy as np

from data_pipeline.arrays import ArrayFile
from data_pipeline.vocabulary import PAD_ID


def inverse_frequencies(documents: float, frequencies: np.ndarray) -> np.ndarray:
    return (np.log((1 + documents) / (1 + frequencies)) + 1).astype(np.float32)


def _counts(table: np.ndarray) -> tuple[float, np.ndarray]:
    """Undoes `inverse_frequencies`. No document holds [PAD], so its entry gives their number."""
    ratios = np.exp(table.astype(float) - 1)
    return np.rint(ratios[PAD_ID] - 1), np.rint(ratios[PAD_ID] / ratios - 1)


class IdfTables(NamedTuple):
    source: np.ndarray  # [V], over articles
    target: np.ndarray  # [V], over summaries
    unknown_rate: float  # The share of the articles' tokens that the vocabulary lacks.

    @classmethod
    def from_arrays(cls, arrays: ArrayFile) -> Self:
        return cls(arrays["source"], arrays["target"], float(arrays["unknown_rate"]))

    def pooled_with(self, earlier: "IdfTables") -> Self:
        """The tables of both corpora together. The `earlier` vocabulary is the start of this."""

        def pooled(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            (documents, frequencies), (more, others) = _counts(own), _counts(other)
            frequencies[: len(others)] += others
            return inverse_frequencies(documents + more, frequencies)

        source, target = pooled(self.source, earlier.source), pooled(self.target, earlier.target)
        return self._replace(source=source, target=target)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self._asdict().items()}
