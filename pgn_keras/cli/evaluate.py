"""--mode=eval: mean losses, and the best checkpoint."""

import dataclasses
import logging
from pathlib import Path

from tqdm import tqdm

from data_pipeline.corpus import is_prepared
from data_pipeline.errors import UserError
from data_pipeline.examples import Tally, tokenize_documents
from data_pipeline.files import is_writable
from data_pipeline.readers import named_split
from data_pipeline.readers.splits import split_named_by
from data_pipeline.writers import beside, record_file
from pgn_keras.cli import chosen_data, chosen_run
from pgn_keras.evaluation.overlap import Overlap
from pgn_keras.settings.command import Command
from pgn_keras.storage.checkpoints import Checkpoint
from pgn_keras.storage.loading import load_model
from pgn_keras.storage.runs import Run
from pgn_keras.training.validation import Evaluator, Means

_FIELDS = ("id", "loss", "coverage_loss", "salience_loss", "edge_loss", "recon_loss", "p_gen")

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    stored = chosen_run.open_run(command)
    for checkpoint in chosen_run.checkpoints(stored, command.options):
        means = _evaluate(command, stored, checkpoint)
        line = f"Step {checkpoint.progress.step}, {means.count} examples: {means}"
        print(line, file=beside(command.options.output), flush=True)
        if command.options.pretrained or not is_writable(stored.folder):
            continue
        if not _is_validation_data(command, stored):
            _log.info("Only validation data picks the best checkpoint. --eval_data_path names it.")
            continue
        progress = dataclasses.replace(
            checkpoint.progress,
            loss=means.selection_loss,
            loss_data=means.data_digest,
            stale_validations=0,
        )
        if stored.offer_best(progress, checkpoint.arrays.items(), rules=False):
            _log.info("This is the best checkpoint so far.")


def _is_validation_data(command: Command, stored: Run) -> bool:
    """Test data must not choose a checkpoint, or its score would flatter."""
    data = chosen_data.data_settings(command, stored)
    if data.eval_data_path:
        return True
    if data.split not in ("", "validation"):
        return False
    if (
        data.anchored().data_path == stored.data.eval_data_path
        or data.data_path == stored.held_out_path
    ):
        return True
    if is_prepared(data.data_path):
        named = split_named_by(Path(data.data_path).name)
    else:
        named = named_split(data.data_path, chosen_data.read_options(command, stored))
    return (named or data.split) == "validation"


def _evaluate(command: Command, stored: Run, checkpoint: Checkpoint) -> Means:
    examples = tokenize_documents(chosen_data.documents(command, stored))
    evaluator = Evaluator(load_model(stored, checkpoint, command.settings))
    means, skipped, overlap = Means(evaluator), Tally(), Overlap(stored)
    with record_file(command.options.output, _FIELDS) as write:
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
