"""The pointer-generator summarizer. Importing this package does not import TensorFlow."""

from data_pipeline.errors import UserError
from pgn_keras.summarizer import Summarizer, Summary

__all__ = ["Summarizer", "Summary", "UserError"]
