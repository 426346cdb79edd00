"""ROUGE, significance tests and the attention report. Nothing here imports TensorFlow."""
