"""The loss terms that a run's settings ask for."""

from typing import Any

from data_pipeline.codec import Codec
from pgn_keras.layers.loss_term import LossTerm
from pgn_keras.layers.reconstructors import (
    EmbeddingReconstructor,
    IdfReconstructor,
    SequenceReconstructor,
)
from pgn_keras.layers.word_reconstructor import WordReconstructor
from pgn_keras.losses.coverage import CoverageLoss
from pgn_keras.settings.config import Config


def configured_terms(config: Config, codec: Codec) -> list[LossTerm]:
    terms: list[LossTerm] = [CoverageLoss(config.cov_loss_wt)] if config.coverage else []
    shared: dict[str, Any] = {
        "weight": config.reconstruction_weight,
        "name": "reconstructor",
        "dtype": config.precision,
    }
    if config.recon == "sequence":
        initial = {"init_range": config.rand_unif_init_mag, "init_std": config.trunc_norm_init_std}
        terms.append(
            SequenceReconstructor(
                config.hidden_dim, codec.size, unk_id=codec.unk_id, **initial, **shared
            )
        )
    elif config.recon == "words":
        terms.append(WordReconstructor(codec.size, **shared))
    elif config.recon != "none":
        kind = IdfReconstructor if config.recon == "idf" else EmbeddingReconstructor
        terms.append(kind(**shared))
    return terms
