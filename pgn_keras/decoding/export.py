"""A SavedModel from raw strings to summaries, laid out for TensorFlow Serving."""

from pathlib import Path

import tensorflow as tf

from data_pipeline.files import atomic_directory
from pgn_keras.decoding.text_summarizer import TextSummarizer


def export(graph: TextSummarizer, export_dir: Path) -> Path:
    """Adds the next numbered version to `export_dir`, and returns its folder."""
    versions = [int(path.name) for path in export_dir.glob("*") if path.name.isdecimal()]
    destination = export_dir / str(max(versions, default=0) + 1)
    root = tf.Module()
    root.weights, root.codec, root.serve = graph.beam_search.weights, graph.codec, graph.serve
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_directory(destination) as folder:
        tf.saved_model.save(root, str(folder), {"serving_default": graph.serve}, options)
    return destination
