"""The pointer-generator summarizer. Importing this package does not import TensorFlow."""

from data_pipeline.errors import UserError
from pgn_keras.decoding.summary import Summary
from pgn_keras.summarizer import Summarizer

__all__ = ["Summarizer", "Summary", "UserError"]
