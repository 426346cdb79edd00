"""ROUGE, significance tests and the report. Nothing here imports TensorFlow."""
