"""The terms of the objective, and what a term of your own needs. See `docs/library.md`."""

from pgn_keras.layers.loss_term import LossTerm, Trace, token_mean
from pgn_keras.losses.coverage import CoverageLoss

__all__ = ["CoverageLoss", "LossTerm", "Trace", "token_mean"]
