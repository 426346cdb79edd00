"""--mode=experiment: train, score and compare every row of a table. It resumes where it was."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from data_pipeline.errors import UserError
from pgn_keras.evaluation.overlap import check_overlap
from pgn_keras.experiments.output import Output
from pgn_keras.experiments.processes import call_each
from pgn_keras.experiments.trial import Trial
from pgn_keras.settings.command import Command, DataSettings, Options, Row
from pgn_keras.settings.config import Config
from pgn_keras.storage.runs import sole_experimenter
from pgn_keras.training.prepared_data import PreparedData

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    options, data = command.options, DataSettings(**command.data).anchored()
    if not (data.data_path and data.eval_data_path):
        raise UserError("--mode=experiment needs --data_path and --eval_data_path")
    folder = options.run_folder.absolute()
    with sole_experimenter(folder):
        vocab_size = Config.create(command.rows[0].settings).vocab_size
        prepared = PreparedData(folder / "prepared", vocab_size)
        scored_on = validation = prepared.corpus(data.for_validation(), "validation")
        if options.test_data_path:
            test_path = DataSettings(data_path=options.test_data_path).anchored().data_path
            test = dataclasses.replace(data, eval_data_path=test_path, eval_summary_path="")
            scored_on = prepared.corpus(test.for_validation(), "test")
        training = prepared.corpus(data, "train")
        check_overlap(scored_on, training.article_hashes())

        paths = {"data_path": str(training.folder), "eval_data_path": str(validation.folder)}
        trials = [
            Trial(row.name, seed, _training_command(options, paths, row, seed), scored_on)
            for row in command.rows
            for seed in row.seeds
        ]
        for trial in trials:
            trial.refuse_another_run(training)
        output = Output(folder, command.rows, trials)
        failures = _carry_out(trials, options.jobs, output)
        print(output.write(), flush=True)
    if failures:
        raise UserError(f"{len(failures)} of the {len(trials)} runs failed; see {failures[0]}")


def _training_command(options: Options, paths: dict[str, str], row: Row, seed: int) -> Command:
    own = Options(
        log_root=str(options.run_folder),
        exp_name=f"{row.name}-{seed}",
        vocab_path=options.vocab_path,
        checkpoint=options.checkpoint or "latest",
    )
    # Left out, the size of the vocabulary would be that of the prepared data.
    fixed = {"seed": seed, "vocab_size": Config.create(row.settings).vocab_size}
    return Command(own, paths, row.settings | fixed)


def _carry_out(trials: Sequence[Trial], jobs: int, output: Output) -> list[Path]:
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
                output.write()
                _log.info("Finished %s.", log.stem)
    return failures
