"""The trained models that come with the package. Each is a run, stripped for inference."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from data_pipeline import files
from data_pipeline.errors import UserError
from pgn_keras.settings.command import DataSettings
from pgn_keras.storage.checkpoints import WEIGHTS, Progress
from pgn_keras.storage.history import History
from pgn_keras.storage.runs import CorpusFacts, Run, is_run

DEFAULT = "news"

_FOLDER = Path(__file__).with_name("ready")


def locate(pretrained: str | os.PathLike[str]) -> Path:
    """The folder of a ready model, by name, or of a run. A name wins: `./news` is a folder."""
    ready = {path.name: path for path in sorted(_FOLDER.glob("*")) if is_run(path)}
    folder = ready.get(pretrained) if isinstance(pretrained, str) else None
    folder = folder or Path(pretrained).expanduser()
    if not is_run(folder):
        raise UserError(
            f"--pretrained={pretrained} is neither a run's folder nor a ready model "
            f"({', '.join(ready)})"
        )
    return folder


def anchored(pretrained: str) -> str:
    """A name that means the same model from any working directory."""
    is_named = not pretrained or pretrained in {path.name for path in _FOLDER.glob("*")}
    return pretrained if is_named else str(Path(pretrained).expanduser().resolve())


def install(run_folder: str, name: str, into: Path = _FOLDER) -> None:
    """Makes a run's weights a ready model, with no optimizer or trace of its data."""
    run = Run.open(Path(run_folder))
    checkpoint = run.load_checkpoint("", WEIGHTS)
    progress = Progress(checkpoint.progress.step, coverage=checkpoint.progress.coverage)
    corpus = None if run.idf is None else CorpusFacts("", run.idf, np.zeros(0, "<u8"))
    with files.atomic_directory(into / name) as folder:
        stripped = dataclasses.replace(
            run, folder=folder, data=DataSettings(), corpus=corpus, history=History()
        )
        stripped.create(progress, checkpoint.arrays.items())
        files.remove(into / name)
