"""The printed table of an experiment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pgn_keras.evaluation.table import MEASURES, aligned, difference_cells, mean_cells
from pgn_keras.experiments.measures import Measures


class RowScores(NamedTuple):
    name: str
    baseline: str  # The name of the row to test against, if any.
    by_seed: Mapping[int, np.ndarray]  # [N, the fields of `Measures`] for each finished run.
    minutes: Sequence[float] = ()


def format_comparison(rows: Sequence[RowScores]) -> str:
    """Leaves out the rows that have no finished run."""
    finished = {row.name: row for row in rows if row.by_seed}
    scores = [["Row", *MEASURES, "ROUGE-1 by seed"]]
    tests = [["Row", *MEASURES, "Against"]]
    behaviour = [["Row", "Words", "Repeated trigrams", "Rare-word recall", "Minutes"]]
    for name, row in finished.items():
        each = " ".join(f"{run[:, 0].mean():.2f}" for run in row.by_seed.values())
        scores.append([name, *mean_cells(_rouge(row)), each if len(row.by_seed) > 1 else ""])
        behaviour.append([name, *_behaviour_cells(row)])
        if (baseline := finished.get(row.baseline)) is not None:
            seeds = [seed for seed in row.by_seed if seed in baseline.by_seed]
            cells = difference_cells(_rouge(baseline, seeds), _rouge(row, seeds))
            tests.append([name, *cells, baseline.name])
    notes = (
        f"F1 x 100 on {len(_rouge(next(iter(finished.values())))):,} examples, averaged over "
        "seeds, with 95% bootstrap intervals.\nDifferences use the seeds that both rows have. "
        "Intervals and p-values resample examples, not seeds."
    )
    blocks = ["\n".join(aligned(block)) for block in (scores, tests, behaviour) if len(block) > 1]
    return "\n\n".join([*blocks, notes])


def _rouge(row: RowScores, seeds: Sequence[int] = ()) -> np.ndarray:
    """[N, 3]: the mean over `seeds`, or over all that the row has."""
    return np.mean([row.by_seed[seed][:, : len(MEASURES)] for seed in seeds or row.by_seed], 0)


def _behaviour_cells(row: RowScores) -> list[str]:
    means = Measures(*np.mean(list(row.by_seed.values()), (0, 1)))
    return [
        f"{means.words:.1f}",
        f"{means.repeated_trigrams / (means.trigrams or 1):.1%}",
        f"{means.recalled_rare_words / (means.rare_words or 1):.1%}",
        f"{np.mean(row.minutes):.1f}" if row.minutes else "",
    ]
