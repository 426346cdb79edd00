"""A stored run as a model that is ready to use."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from data_pipeline.errors import UserError
from pgn_keras.checkpoints import Checkpoint, Progress
from pgn_keras.run_directory import Run
from pgn_keras.training.objective import Objective
from pgn_keras.weights import named_weights, restore


def load_objective(run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> Objective:
    """The checkpoint says whether coverage is on, since a run's early ones may predate it."""
    progress = checkpoint.progress
    check_coverage(progress, settings)
    config = dataclasses.replace(run.config, coverage=progress.coverage)
    objective = Objective.build(config, run.vocabulary, run.assets, run.idf)
    restore(named_weights(objective.variables), checkpoint.arrays)
    return objective


def load_for_decoding(run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> Objective:
    """Reconstructors take no part in decoding, so their weights are left out."""
    run = dataclasses.replace(run, config=dataclasses.replace(run.config, recon="none"))
    return load_objective(run, checkpoint, settings)


def check_coverage(progress: Progress, settings: Mapping[str, Any]) -> None:
    refuse_dropping_coverage(progress, settings)
    if settings.get("coverage") and not progress.coverage:
        raise UserError(
            "--coverage contradicts the checkpoint, which was trained without it; "
            "add it with --mode=train --coverage"
        )


def refuse_dropping_coverage(progress: Progress, settings: Mapping[str, Any]) -> None:
    if progress.coverage and settings.get("coverage") is False:
        raise UserError("--nocoverage contradicts the checkpoint, which was trained with coverage")
