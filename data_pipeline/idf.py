"""Inverse document frequencies, You et al. Eq. 14."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from data_pipeline.arrays import ArrayFile
from data_pipeline.vocabulary import STOP_ID, UNK_ID, Vocabulary


class IdfTables(NamedTuple):
    source: np.ndarray  # [V], over articles
    target: np.ndarray  # [V], over summaries
    unknown_rate: float  # The share of the articles' tokens that the vocabulary lacks.

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[bytes, ...]], vocabulary: Vocabulary) -> Self:
        """Counts over tokenized (article, summary) pairs. Unknown words count as [UNK]."""
        ids = {word.encode(): index for word, index in vocabulary.ids.items()}
        articles: Counter[int | None] = Counter()
        summaries: Counter[int | None] = Counter()
        documents = tokens = unknown = 0
        for article, summary in pairs:
            article_ids = list(map(ids.get, article.split()))
            articles.update(set(article_ids))
            # Every target ends in [STOP]. Left out, it would weigh as much as the rarest word.
            summaries.update({*map(ids.get, summary.split()), STOP_ID})
            documents += 1
            tokens += len(article_ids)
            unknown += article_ids.count(None)

        def table(frequencies: Counter[int | None]) -> np.ndarray:
            frequencies[UNK_ID] = frequencies[None]
            counts = np.array([frequencies[index] for index in range(len(vocabulary))])
            return (np.log((1 + documents) / (1 + counts)) + 1).astype(np.float32)

        return cls(table(articles), table(summaries), unknown / max(tokens, 1))

    @classmethod
    def from_arrays(cls, arrays: ArrayFile) -> Self:
        return cls(arrays["source"], arrays["target"], float(arrays["unknown_rate"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self._asdict().items()}
