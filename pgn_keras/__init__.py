"""The pointer-generator summarizer."""
