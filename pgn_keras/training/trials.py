"""Summarizes validation data under one configuration after another."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from data_pipeline.documents import Document
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.results import Result, decode_documents
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.rouge import count_words
from pgn_keras.evaluation.scoreboard import can_be_scored, rouge_of
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.settings.config import Config


class Trial(NamedTuple):
    config: Config
    results: list[Result]
    scores: np.ndarray  # [N, 3]

    @classmethod
    def of(cls, config: Config, results: list[Result]) -> Self:
        scores = [rouge_of(result) if can_be_scored(result) else (0, 0, 0) for result in results]
        return cls(config, results, np.array(scores, float))

    @property
    def words(self) -> float:
        """The summaries' mean length, as ROUGE counts words."""
        return float(np.mean([count_words(result.summary.tokens) for result in self.results]))

    @property
    def reference_words(self) -> float:
        return float(np.mean([count_words(result.reference) for result in self.results]))


class Summarizers:
    """Configurations that differ only in their `Dials` share one compiled graph."""

    def __init__(self, model: SummarizationModel) -> None:
        self._model, self._dials = model, Dials.turnable(model.config)
        self._graphs: dict[Config, TextSummarizer] = {}

    def try_out(self, config: Config, documents: Sequence[Document]) -> Trial:
        rest = Dials.fixed(self._model.config)._asdict()
        key = dataclasses.replace(config, style=config.summary_style, **rest)
        if key not in self._graphs:
            self._graphs[key] = TextSummarizer(self._model, config, dials=self._dials)
        self._dials.turn_to(config)
        return Trial.of(config, list(decode_documents(self._graphs[key], documents)))
