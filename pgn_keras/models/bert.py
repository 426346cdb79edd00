"""All use of KerasHub, the optional extra that supplies PreSumm's encoder."""

import json
from collections.abc import Mapping
from types import ModuleType

import keras

from data_pipeline.errors import UserError

_SIZES = (
    "vocabulary_size",
    "num_layers",
    "num_heads",
    "hidden_dim",
    "intermediate_dim",
    "max_sequence_length",
    "num_segments",
)
_ASSET = "bert.json"


def fetch_assets(preset: str) -> dict[str, str]:
    """The sizes and the pieces of a preset. Plain numbers and text, so loading runs no code."""
    backbone = _from_preset(_keras_hub().models.BertBackbone, preset, load_weights=False)
    tokenizer = _from_preset(_keras_hub().tokenizers.BertTokenizer, preset)
    sizes = {name: getattr(backbone, name) for name in _SIZES}
    return {_ASSET: json.dumps({**sizes, "pieces": tokenizer.get_vocabulary()})}


def build(assets: Mapping[str, str], dropout: float, dtype: str) -> tuple[keras.Model, list[str]]:
    """An encoder with random weights, and its pieces."""
    try:
        stored = json.loads(assets[_ASSET])
        sizes, pieces = {name: int(stored[name]) for name in _SIZES}, list(stored["pieces"])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"the run's {_ASSET} is missing or damaged") from error
    backbone = _keras_hub().models.BertBackbone(**sizes, dropout=dropout, name="bert", dtype=dtype)
    backbone.pooled_dense.trainable = False  # Nothing reads the pooled output.
    return backbone, pieces


def load_weights(backbone: keras.Model, preset: str) -> None:
    backbone.set_weights(_from_preset(type(backbone), preset).get_weights())


def _from_preset(
    kind: type[keras.layers.Layer], preset: str, **options: bool
) -> keras.layers.Layer:
    try:
        return kind.from_preset(preset, **options)
    except Exception as error:  # Each hub and file format has errors of its own.
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"--bert={preset} could not be loaded: {cause}") from error


def _keras_hub() -> ModuleType:
    try:
        import keras_hub
    except ImportError as error:
        raise UserError(
            '--model=presumm needs KerasHub: run pip install ".[presumm]" in the checkout'
        ) from error
    return keras_hub
