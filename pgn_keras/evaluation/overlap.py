"""Warns where evaluated articles were trained on."""

import logging

import numpy as np

from data_pipeline.corpus import Corpus, article_hash
from pgn_keras.storage.runs import Run

_log = logging.getLogger(__name__)


class Overlap:
    """Counts the evaluated articles that the run was trained on."""

    def __init__(self, run: Run) -> None:
        self._trained = np.sort(run.corpus.article_hashes) if run.corpus else np.zeros(0, "<u8")
        self._shared = self._total = 0

    def add(self, tokens: bytes) -> None:
        key = np.frombuffer(article_hash(tokens), "<u8")
        place = self._trained.searchsorted(key[0])
        self._shared += key[0] in self._trained[place : place + 1]
        self._total += 1

    def report(self) -> None:
        _report(self._shared, self._total)


def check_overlap(held_out: Corpus, trained_hashes: np.ndarray) -> None:
    shared = np.isin(held_out.article_hashes(), trained_hashes)
    _report(int(shared.sum()), held_out.examples)


def _report(shared: int, total: int) -> None:
    if shared:
        _log.warning(
            "%d of the %d evaluated articles are also in the training data.", shared, total
        )
