"""The plain-text table of ROUGE results."""

from collections.abc import Mapping, Sequence

import numpy as np

from pgn_keras.evaluation.bootstrap import confidence_intervals, paired_p_values

MEASURES = ("ROUGE-1", "ROUGE-2", "ROUGE-L")


def format_table(systems: Mapping[str, np.ndarray], compare: bool = True) -> str:
    """Means with intervals and, with `compare`, each later system tested against the first.

    Args:
        systems: Names with scores [N, 3], N > 0. Row n is the same example in every system.
        compare: Whether to add the differences and their p-values.
    """
    (first, baseline), *others = systems.items()
    rows = [["System", *MEASURES]]
    rows += [[name, *_mean_cells(scores)] for name, scores in systems.items()]
    examples = f"{len(baseline):,} example{'' if len(baseline) == 1 else 's'}"
    notes = [f"F1 x 100 on {examples}, with 95% bootstrap intervals."]
    if compare and others:
        rows += [[], [f"Against {first}"]]
        rows += [[name, *_difference_cells(baseline, scores)] for name, scores in others]
        notes.append("p-values are from a two-sided paired bootstrap.")
    return "\n".join([*aligned(rows), "", *notes])


def _mean_cells(scores: np.ndarray) -> list[str]:
    return [
        f"{mean:.2f} [{low:.2f}, {high:.2f}]"
        for mean, (low, high) in zip(scores.mean(axis=0), confidence_intervals(scores), strict=True)
    ]


def _difference_cells(baseline: np.ndarray, scores: np.ndarray) -> list[str]:
    differences = (scores - baseline).mean(axis=0)
    return [
        f"{difference:+z.2f} ({p_text(p)})"
        for difference, p in zip(differences, paired_p_values(baseline, scores), strict=True)
    ]


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Pads cells into columns. Shorter rows are headings, and widen no column."""
    full_rows = [row for row in rows if len(row) == len(rows[0])]
    widths = [max(map(len, column)) for column in zip(*full_rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
