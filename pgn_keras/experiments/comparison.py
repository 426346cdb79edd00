"""The printed table of an experiment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pgn_keras.evaluation.table import MEASURES, aligned, p_text
from pgn_keras.experiments.measures import Measures
from pgn_keras.experiments.uncertainty import estimate

_SCORES = (*MEASURES, "Rare-word recall")


class RowScores(NamedTuple):
    name: str
    baseline: str  # The name of the row to test against, if any.
    by_seed: Mapping[int, np.ndarray]  # [N, the fields of `Measures`] for each finished run.
    minutes: Sequence[float] = ()


def format_comparison(rows: Sequence[RowScores]) -> str:
    """Leaves out the rows that have no finished run."""
    finished = {row.name: row for row in rows if row.by_seed}
    scores = [["Row", *_SCORES, "ROUGE-1 by seed"]]
    gains = [["Gain of", *_SCORES, "ROUGE-1 by seed", "Over"]]
    behaviour = [["Row", "Words", "Repeated trigrams", "Minutes"]]
    for name, row in finished.items():
        scores.append([name, *_cells(_scores(row, list(row.by_seed)), are_gains=False)])
        behaviour.append([name, *_behaviour_cells(row)])
        baseline = finished.get(row.baseline)
        if baseline and (seeds := [seed for seed in row.by_seed if seed in baseline.by_seed]):
            paired = _scores(row, seeds) - _scores(baseline, seeds)
            gains.append([name, *_cells(paired, are_gains=True), baseline.name])
    examples = len(next(run for row in finished.values() for run in row.by_seed.values()))
    notes = (
        f"F1 and recall x 100 on {examples:,} examples, averaged over seeds. A gain pairs the "
        "seeds that both rows have.\nThe 95% intervals and the p-values count the variation "
        "between seeds and between examples, so they need two seeds or more."
    )
    blocks = ["\n".join(aligned(block)) for block in (scores, gains, behaviour) if len(block) > 1]
    return "\n\n".join([*blocks, notes])


def _scores(row: RowScores, seeds: Sequence[int]) -> np.ndarray:
    """[seeds, N, 4]. An example's recall is scaled so that their mean is the share of all words."""
    runs = np.array([row.by_seed[seed] for seed in seeds])
    recalled, rare = (
        runs[..., [Measures._fields.index(name)]] for name in ("recalled_rare_words", "rare_words")
    )
    return np.concatenate([runs[..., : len(MEASURES)], 100 * recalled / (rare.mean() or 1)], -1)


def _cells(scores: np.ndarray, are_gains: bool) -> list[str]:
    number = ("{:+z.2f}" if are_gains else "{:.2f}").format
    if len(scores) == 1:
        return [*map(number, scores.mean((0, 1))), ""]
    cells = [
        f"{number(mean)} [{number(low)}, {number(high)}]" + f" {p_text(p_value)}" * are_gains
        for mean, low, high, p_value in estimate(scores)
    ]
    return [*cells, " ".join(map(number, scores[..., 0].mean(1)))]


def _behaviour_cells(row: RowScores) -> list[str]:
    means = Measures(*np.mean(list(row.by_seed.values()), (0, 1)))
    return [
        f"{means.words:.1f}",
        f"{means.repeated_trigrams / (means.trigrams or 1):.1%}",
        f"{np.mean(row.minutes):.1f}" if row.minutes else "",
    ]
