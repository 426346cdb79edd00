"""The architectures, and the only switch between them."""

import contextlib
from collections.abc import Iterator

import keras

from pgn_keras.config import Config
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.models.leafnats import LeafNats
from pgn_keras.models.pointer_generator import PointerGenerator
from pgn_keras.models.presumm import PreSumm

_ARCHITECTURES: dict[str, type[SummarizationModel]] = {
    "pgn": PointerGenerator,
    "leafnats": LeafNats,
    "presumm": PreSumm,
}


def architecture(config: Config) -> type[SummarizationModel]:
    return _ARCHITECTURES[config.model]


@contextlib.contextmanager
def precision_scope(config: Config) -> Iterator[None]:
    """Layers made here take the run's precision. The caller's own Keras policy is put back."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(config.precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)
