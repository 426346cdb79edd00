"""Draws the figure of docs/results.md. Needs matplotlib, which nothing else does."""

import argparse
import csv
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Points = dict[str, dict[int, list[float]]]  # The values at each step of each line.

_CURVES = {"train/loss": "Likelihood loss", "train/recon_loss": "Reconstruction loss"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.plots", description=__doc__)
    parser.add_argument("curves", type=Path, help="an experiment's curves.csv")
    parser.add_argument("image", type=Path)
    parser.add_argument("--rows", nargs="+", required=True, help="the table's rows to draw")
    flags = parser.parse_args()

    panels: dict[str, Points] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for point in csv.DictReader(flags.curves.read_text().splitlines()):
        panels[point["tag"]][point["row"]][int(point["step"])].append(float(point["value"]))

    figure = Figure((10, 3.4), layout="constrained")
    grid = figure.subplots(1, len(_CURVES))
    for axes, (name, title) in zip(grid, _CURVES.items(), strict=True):
        _draw(axes, title, panels[name], flags.rows)
    grid[1].set_yscale("log")
    grid[0].legend(frameon=False)
    figure.savefig(flags.image, dpi=90)


def _draw(axes: Any, title: str, lines: Points, rows: list[str]) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    for index, row in enumerate(rows):
        steps, values, colour = list(lines[row]), list(lines[row].values()), f"C{index}"
        axes.plot(steps, list(map(statistics.mean, values)), color=colour, label=row)
        low, high = list(map(min, values)), list(map(max, values))
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(title=title, xlabel="Step")
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    main()
