"""A stored run as a model that is ready to use."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from data_pipeline.errors import UserError
from pgn_keras.layers.loss_term import LossTerm
from pgn_keras.models import ARCHITECTURES, SummarizationModel
from pgn_keras.storage.checkpoints import Checkpoint, Progress
from pgn_keras.storage.runs import Run
from pgn_keras.storage.weights import named_weights, restore


def new_model(run: Run, loss_terms: Sequence[LossTerm] = (), **changes: Any) -> SummarizationModel:
    """The run's model with its initial weights, and with `changes` to its settings."""
    config = dataclasses.replace(run.config, **changes)
    return ARCHITECTURES[config.model](run.vocabulary, run.idf, loss_terms, run.assets, config)


def load_model(
    run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any], may_add: bool = False
) -> SummarizationModel:
    """The checkpoint says whether coverage is on, since a run's early ones may predate it."""
    check_coverage(checkpoint.progress, settings)
    model = new_model(run, coverage=checkpoint.progress.coverage)
    restore(named_weights(model), checkpoint.arrays, may_add)
    return model


def load_for_decoding(
    run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any]
) -> SummarizationModel:
    """Reconstructors take no part in decoding, so their weights are left out."""
    run = dataclasses.replace(run, config=dataclasses.replace(run.config, recon="none"))
    return load_model(run, checkpoint, settings)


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
