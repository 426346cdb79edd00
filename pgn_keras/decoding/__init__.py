"""Beam search, and the text-to-text summarizer built on it."""
