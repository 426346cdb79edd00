"""--mode=experiment: train, score and compare every row of a table. It resumes where it was."""

import contextlib
import csv
import dataclasses
import functools
import io
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_pipeline import files
from data_pipeline.corpus import Corpus
from data_pipeline.errors import UserError
from data_pipeline.vocabulary import split_words
from pgn_keras.command import Command, DataSettings, Options, Row
from pgn_keras.config import Config
from pgn_keras.evaluation.statistics import lead_three
from pgn_keras.experiments.comparison import RowScores, format_comparison
from pgn_keras.experiments.measures import measure
from pgn_keras.experiments.processes import call_each
from pgn_keras.experiments.trial import Trial
from pgn_keras.run_directory import sole_experimenter
from pgn_keras.training.inputs import PreparedData, report_overlap
from pgn_keras.training.tensorboard import read_scalars

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    options, data = command.options, DataSettings(**command.data).anchored()
    if not (data.data_path and data.eval_data_path):
        raise UserError("--mode=experiment needs --data_path and --eval_data_path")
    folder = options.run_folder.absolute()
    with sole_experimenter(folder):
        vocab_size = Config.create(command.rows[0].settings).vocab_size
        prepared = PreparedData(folder / "prepared", data, vocab_size)
        scored_on = validation = prepared.corpus(data.eval_data_path, "validation")
        if options.test_data_path:
            scored_on = prepared.corpus(options.test_data_path, "test")
        training = prepared.corpus(data.data_path, data.split or "train", data.max_examples)
        shared = np.isin(scored_on.article_hashes(), training.article_hashes())
        report_overlap(int(shared.sum()), scored_on.examples)

        paths = {"data_path": str(training.folder), "eval_data_path": str(validation.folder)}
        trials = [
            Trial(row.name, seed, _training_command(options, paths, row, seed), scored_on)
            for row in command.rows
            for seed in row.seeds
        ]
        for trial in trials:
            trial.refuse_another_run(training)
        results = _Results(folder, command.rows, trials)
        failures = _carry_out(trials, options.jobs, results)
        print(results.write(), flush=True)
    if failures:
        raise UserError(f"{len(failures)} of the {len(trials)} runs failed; see {failures[0]}")


def _training_command(options: Options, paths: dict[str, str], row: Row, seed: int) -> Command:
    own = Options(
        log_root=str(options.run_folder),
        exp_name=f"{row.name}-{seed}",
        vocab_path=options.vocab_path,
        checkpoint=options.checkpoint,
    )
    # Left out, the size of the vocabulary would be that of the prepared data.
    fixed = {"seed": seed, "vocab_size": Config.create(row.settings).vocab_size}
    return Command(own, paths, row.settings | fixed)


def _carry_out(trials: Sequence[Trial], jobs: int, results: "_Results") -> list[Path]:
    """Returns the logs of those that failed. One failure does not hold up the rest."""
    calls = {
        Path(f"{trial.folder}.log"): trial.carry_out
        for trial in trials
        if not trial.scores_path.exists()
    }
    _log.info("%d of the %d runs are still to do.", len(calls), len(trials))
    failures = []
    with contextlib.closing(call_each(calls, jobs)) as endings:
        for log, status in endings:
            if status:
                failures.append(log)
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                _log.warning("%s ended with status %d: %s", log.stem, status, last_line)
            else:
                results.write()
                _log.info("Finished %s.", log.stem)
    return failures


@dataclasses.dataclass
class _Results:
    folder: Path
    rows: Sequence[Row]
    trials: Sequence[Trial]

    def write(self) -> str:
        """Writes results.txt and curves.csv for the runs that are done, and returns the former."""
        curves = io.StringIO()
        writer = csv.writer(curves, lineterminator="\n")
        writer.writerow(["row", "seed", "tag", "step", "value"])
        scored = [RowScores("lead-3", "", {0: self._lead_three})]
        for row in self.rows:
            by_seed, minutes = {}, []
            for trial in (t for t in self.trials if t.row == row.name and t.scores_path.exists()):
                by_seed[trial.seed] = trial.read_scores()
                scalars = read_scalars(trial.folder / "tensorboard")
                if speeds := scalars.get("train/examples_per_second"):
                    minutes.append(_minutes(speeds, Config.create(row.settings).batch_size))
                for tag, curve in scalars.items():
                    writer.writerows([row.name, trial.seed, tag, *point] for point in curve.items())
            scored.append(RowScores(row.name, row.baseline, by_seed, minutes))
        table = format_comparison(scored)
        files.write_text(self.folder / "results.txt", f"{table}\n")
        files.write_text(self.folder / "curves.csv", curves.getvalue())
        return table

    @functools.cached_property
    def _lead_three(self) -> np.ndarray:
        corpus: Corpus = self.trials[0].scored_on
        pairs = [
            (summary.decode(), lead_three(split_words(article.decode())))
            for article, summary in corpus.features("article", "summary")
        ]
        return np.array(list(measure(*zip(*pairs, strict=True))), float)


def _minutes(speeds: dict[int, float], batch_size: int) -> float:
    """The time in training steps. Taken from the log, it adds up however often a run resumed."""
    examples = batch_size * np.diff([0, *speeds])
    return float(np.sum(examples / list(speeds.values()))) / 60
