"""The files that sum an experiment up: its table and its learning curves."""

import csv
import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline import files
from data_pipeline.vocabulary import split_words
from pgn_keras.evaluation.statistics import lead_three
from pgn_keras.experiments.comparison import RowScores, format_comparison
from pgn_keras.experiments.measures import measure
from pgn_keras.experiments.trial import Trial
from pgn_keras.settings.command import Row
from pgn_keras.settings.config import Config
from pgn_keras.training.tensorboard import read_scalars


class _Finished(NamedTuple):
    scores: np.ndarray
    scalars: dict[str, dict[int, float]]


class Output:
    def __init__(self, folder: Path, rows: Sequence[Row], trials: Sequence[Trial]) -> None:
        self._folder, self._rows, self._trials = folder, rows, trials
        self._finished: dict[Path, _Finished] = {}

    def write(self) -> str:
        """Writes results.txt and curves.csv for the runs that are done, and returns the former."""
        curves = io.StringIO()
        writer = csv.writer(curves, lineterminator="\n")
        writer.writerow(["row", "seed", "tag", "step", "value"])
        scored = [RowScores("lead-3", "", {0: self._lead_three})]
        for row in self._rows:
            by_seed, minutes = {}, []
            for trial in (t for t in self._trials if t.row == row.name and t.scores_path.exists()):
                by_seed[trial.seed], scalars = self._read_once(trial)
                if speeds := scalars.get("train/examples_per_second"):
                    minutes.append(_minutes(speeds, Config.create(row.settings).batch_size))
                for tag, curve in scalars.items():
                    writer.writerows([row.name, trial.seed, tag, *point] for point in curve.items())
            scored.append(RowScores(row.name, row.baseline, by_seed, minutes))
        table = format_comparison(scored)
        files.write_text(self._folder / "results.txt", f"{table}\n")
        files.write_text(self._folder / "curves.csv", curves.getvalue())
        return table

    def _read_once(self, trial: Trial) -> _Finished:
        if trial.folder not in self._finished:
            scalars = read_scalars(trial.folder / "tensorboard")
            self._finished[trial.folder] = _Finished(trial.read_scores(), scalars)
        return self._finished[trial.folder]

    @functools.cached_property
    def _lead_three(self) -> np.ndarray:
        corpus = self._trials[0].scored_on
        pairs = [
            (summary.decode(), lead_three(split_words(article.decode())))
            for article, summary in corpus.features("article", "summary")
        ]
        return np.array(list(measure(*zip(*pairs, strict=True))), float)


def _minutes(speeds: dict[int, float], batch_size: int) -> float:
    """The time in training steps. Taken from the log, it adds up however often a run resumed."""
    examples = batch_size * np.diff([0, *speeds])
    return float(np.sum(examples / list(speeds.values()))) / 60
