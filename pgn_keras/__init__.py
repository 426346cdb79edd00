"""The pointer-generator summarizer. Importing this package does not import TensorFlow."""

import importlib
from types import ModuleType

from data_pipeline.errors import UserError
from pgn_keras.api.functions import prepare, rouge, train
from pgn_keras.decoding.summary import Summary
from pgn_keras.inference.summarizer import Summarizer

__all__ = ["Summarizer", "Summary", "UserError", "prepare", "rouge", "train"]


def __getattr__(name: str) -> ModuleType:
    """The parts that need TensorFlow are imported when they are first used."""
    if name in ("kernels", "layers", "losses", "models"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
