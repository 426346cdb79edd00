"""Chooses a trained run's style and search on its validation data."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from data_pipeline.documents import Document
from pgn_keras.settings.config import Config
from pgn_keras.training.trials import Summarizers, Trial

TUNED = ("length_scale", "copy_strictness", "min_dec_steps", "block_ngram")

_STRICTNESSES = (1.0, 0.3, 0.1, 0.0)
# Shares by which the mean length misses that of the references.
_LENGTH_TOLERANCE, _WRONG_LENGTH, _LEAST_PROGRESS = 0.15, 0.22, 0.02
_NOISE = 1.65  # Standard errors: chance leads by more than this once in twenty times.
_WORTH_LOOSENING = 1.0  # Points of ROUGE.
_LOOSE_BLOCKING = 3  # A search that is not held to the article repeats itself sooner.
_ATTEMPTS = 3


class Tuner:
    """Leaves `explicit` settings alone, and all but the style without --fit_to_data."""

    def __init__(
        self, summarizers: Summarizers, documents: Sequence[Document], explicit: Collection[str]
    ) -> None:
        self._summarizers, self._documents, self._explicit = summarizers, documents, explicit

    def styles(self, config: Config) -> list[Trial]:
        """A trial of each style that the model has. The last has the settings of all."""
        if config.fit_to_data:  # An earlier verdict's choices are made anew.
            config = self._changed(config, length_scale=1.0, copy_strictness=1.0)
        trials = []
        for style in config.styles:
            trial = self._try(dataclasses.replace(config, style=style))
            if config.fit_to_data:
                trial = self._tuned(trial)
            trials.append(trial)
            config = trial.config
        return trials

    def _tuned(self, trial: Trial) -> Trial:
        if trial.config.style == "extractive":
            return self._of_fitting_length(trial, "length_scale")
        candidates = [self._of_fitting_length(t, "min_dec_steps") for t in self._loosened(trial)]
        candidates = [c for c in candidates if fits(c)] or candidates
        strictest, best = candidates[0], max(candidates, key=merit)
        # Looser copying makes more false statements, so it has to earn its place.
        earns = leads(best, strictest) and merit(best) - merit(strictest) >= _WORTH_LOOSENING
        chosen = best if earns else strictest
        if chosen.config.copy_strictness < 1 and chosen.config.block_ngram > _LOOSE_BLOCKING:
            blocked = self._try(self._changed(chosen.config, block_ngram=_LOOSE_BLOCKING))
            return chosen if leads(chosen, blocked) or fits(chosen) > fits(blocked) else blocked
        return chosen

    def _loosened(self, strict: Trial) -> Iterator[Trial]:
        yield strict
        if strict.config.salience and "copy_strictness" not in self._explicit:
            for strictness in _STRICTNESSES[1:]:
                yield self._try(self._changed(strict.config, copy_strictness=strictness))

    def _of_fitting_length(self, trial: Trial, dial: str) -> Trial:
        """Turns `dial` until the summaries are about as long as the references."""
        config = trial.config
        if dial in self._explicit or config.sentences or config.max_words:
            return trial
        for _ in range(_ATTEMPTS):
            if fits(trial):
                break
            turned = self._try(self._changed(trial.config, **{dial: _next_value(trial, dial)}))
            if _misfit(turned) > _misfit(trial) - _LEAST_PROGRESS:
                break
            trial = turned
        return trial

    def _changed(self, config: Config, **changes: Any) -> Config:
        own = {name: value for name, value in changes.items() if name not in self._explicit}
        return dataclasses.replace(config, **own)

    def _try(self, config: Config) -> Trial:
        return self._summarizers.try_out(config, self._documents)


def better_style(trials: Sequence[Trial]) -> Trial:
    """Extraction is faster and seldom false, so it loses only clearly, or for its length."""
    first, last = trials[0], trials[-1]
    misfit, other = sorted((first, last), key=_misfit, reverse=True)
    is_unfit = first.config.fit_to_data and _misfit(misfit) > _WRONG_LENGTH >= _misfit(other)
    if is_unfit and not leads(misfit, other):
        return other
    return last if leads(last, first) else first


def fits(trial: Trial) -> bool:
    return _misfit(trial) <= _LENGTH_TOLERANCE


def _misfit(trial: Trial) -> float:
    return abs(trial.words / trial.reference_words - 1)


def _next_value(trial: Trial, dial: str) -> float:
    config, wanted = trial.config, trial.reference_words
    value = getattr(config, dial) * wanted / max(trial.words, 1)
    if dial == "length_scale":
        return round(float(np.clip(value, 0.25, 4)), 2)
    if trial.words < wanted:  # A minimum does nothing until it nears the usual length.
        value = max(value, 0.8 * wanted)
    return min(round(value), config.max_dec_steps - 1)


def merit(trial: Trial) -> float:
    return float(trial.scores.mean())


def leads(trial: Trial, other: Trial) -> bool:
    """Whether its mean ROUGE is higher by more than noise, on the same articles."""
    differences = (trial.scores - other.scores).mean(1)
    if len(differences) < 2:
        return False
    return differences.mean() > _NOISE * differences.std(ddof=1) / len(differences) ** 0.5
