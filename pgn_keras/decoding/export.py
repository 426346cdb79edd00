"""A SavedModel from raw strings to summaries, laid out for TensorFlow Serving."""

import dataclasses
import itertools
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from data_pipeline.files import atomic_directory
from data_pipeline.tensorflow_files import as_os_errors
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.decoding.warm_up import warm_up_batches
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.settings.config import STYLES, Config


def export(model: SummarizationModel, export_dir: Path) -> Path:
    """Adds the next numbered version to `export_dir`, and returns its folder."""
    config = model.config
    versions = [int(path.name) for path in export_dir.glob("*") if path.name.isdecimal()]
    destination = export_dir / str(max(versions, default=0) + 1)
    graph = TextSummarizer(model, config)
    # Some builds of TensorFlow Serving have no XLA.
    uncompiled = TextSummarizer(model, config, compiled=False)
    signatures = {"serving_default": graph.serve, "without_xla": uncompiled.serve}
    if config.salience:
        for style in STYLES:
            styled = dataclasses.replace(config, style=style)
            own = (
                graph
                if style == config.summary_style
                else TextSummarizer(model, styled, reader=graph.reader)
            )
            signatures[style] = own.serve
    root = tf.Module()
    # A tf.Module does not find the variables of a Keras model, and a SavedModel needs them.
    root.weights, root.codec = [variable.value for variable in model.weights], model.codec
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomic_directory(destination) as folder, as_os_errors():
        tf.saved_model.save(root, str(folder), signatures, options)
        _write_warm_up(folder, config, [name for name in signatures if name != "without_xla"])
    return destination


def _write_warm_up(folder: Path, config: Config, signatures: list[str]) -> None:
    """Serving runs these before it takes requests, which would otherwise wait for the compiler."""
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as file:
        for signature, batch in itertools.product(signatures, warm_up_batches(config)):
            record = PredictionLog()
            request = record.predict_log.request
            request.model_spec.signature_name = signature
            request.inputs["article"].CopyFrom(tf.make_tensor_proto(batch, tf.string))
            file.write(record.SerializeToString())
