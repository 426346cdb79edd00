"""What exists only for speed. Each kernel is tested against the plain form that it replaces."""

from pgn_keras.kernels.products import matmul
from pgn_keras.kernels.recurrence import scan

__all__ = ["matmul", "scan"]
