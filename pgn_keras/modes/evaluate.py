"""--mode=eval: mean losses, and the best checkpoint."""

import dataclasses
import logging

from tqdm import tqdm

from data_pipeline.errors import UserError
from data_pipeline.examples import Tally, tokenize_documents
from pgn_keras.checkpoints import Checkpoint
from pgn_keras.command import Command
from pgn_keras.loading import load_objective
from pgn_keras.modes import held_out
from pgn_keras.run_directory import Run
from pgn_keras.training.evaluation import Evaluator, Means

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    held_out.refuse_overwriting(command.options, command.options.output)
    stored = held_out.open_run(command)
    for checkpoint in held_out.checkpoints(stored, command.options):
        means = _evaluate(command, stored, checkpoint)
        print(f"Step {checkpoint.progress.step}, {means.count} examples: {means}", flush=True)
        if command.options.pretrained:
            continue
        progress = dataclasses.replace(
            checkpoint.progress,
            loss=means.selection_loss,
            loss_data=means.data_digest,
            stale_validations=0,
        )
        if stored.offer_best(progress, checkpoint.arrays.items(), rules=False):
            _log.info("This is the best checkpoint so far.")


def _evaluate(command: Command, stored: Run, checkpoint: Checkpoint) -> Means:
    examples = tokenize_documents(held_out.documents(command, stored, "validation"))
    evaluator = Evaluator(load_objective(stored, checkpoint, command.settings))
    means, skipped, overlap = Means(evaluator), Tally(), held_out.Overlap(stored)
    with held_out.json_lines(command.options.output) as write:
        for example, measures in tqdm(
            evaluator(examples), unit=" examples", leave=False, disable=None
        ):
            write({"id": example.document.id, "loss": None, **measures})
            if measures:
                means.add(example, measures)
                overlap.add(example.article)
            else:
                skipped.add(example.document)
        if not means.count:
            raise UserError("the data has no record with both an article and a summary")
    skipped.report("Records skipped for an empty article or summary")
    overlap.report()
    return means
