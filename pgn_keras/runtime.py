"""Process-wide set-up that has to precede the import of TensorFlow."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from data_pipeline.errors import UserError

# XLA stops at 256-bit vectors by default, and attention's tanh is faster with AVX-512.
_XLA_FLAGS = "--xla_cpu_prefer_vector_width=512"


def start_tensorflow() -> None:
    """Imports TensorFlow quietly and tuned. Variables that the user has set are respected."""
    if "tensorflow" not in sys.modules:
        _import_tensorflow()
    with _tensorflow_backend():
        import keras
    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"this process runs Keras on {keras.backend.backend()}, and pgn-keras needs it on "
            "TensorFlow; set KERAS_BACKEND=tensorflow before Keras is imported"
        )


def _import_tensorflow() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN serves only uncompiled ops, and brings a pool that never gives memory back.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["XLA_FLAGS"] = f"{_XLA_FLAGS} {os.getenv('XLA_FLAGS', '')}"  # Later wins.
    with _held_stderr(), _no_collection(), _tensorflow_backend():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")


@contextlib.contextmanager
def _tensorflow_backend() -> Iterator[None]:
    """Keras reads its variable once, on import. Other programs that the user starts read it too."""
    before = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        yield
    finally:
        del os.environ["KERAS_BACKEND"]
        if before is not None:
            os.environ["KERAS_BACKEND"] = before


@contextlib.contextmanager
def _held_stderr() -> Iterator[None]:
    """Hides the banners that TensorFlow's libraries print before they read their log level."""
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    with Path(os.devnull).open("wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """The import makes a million lasting objects, which the collector would keep rescanning."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
