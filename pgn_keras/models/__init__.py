"""A `keras.Model` for each architecture. Importing this lets Keras load their saved files."""

from pgn_keras.models.interface import SummarizationModel
from pgn_keras.models.leafnats import LeafNats
from pgn_keras.models.pointer_generator import PointerGenerator
from pgn_keras.models.presumm import PreSumm

__all__ = ["LeafNats", "PointerGenerator", "PreSumm", "SummarizationModel"]

ARCHITECTURES: dict[str, type[SummarizationModel]] = {
    kind.architecture: kind for kind in (PointerGenerator, LeafNats, PreSumm)
}
