"""Process-wide set-up that has to precede the import of TensorFlow."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# XLA stops at 256-bit vectors by default, and attention's tanh is faster with AVX-512.
_XLA_FLAGS = "--xla_cpu_prefer_vector_width=512"


def start_tensorflow() -> None:
    """Imports TensorFlow quietly and tuned. Variables that the user has set are respected."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN serves only uncompiled ops, and brings a pool that never gives memory back.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["XLA_FLAGS"] = f"{_XLA_FLAGS} {os.getenv('XLA_FLAGS', '')}"  # Later wins.
    with _held_stderr(), _no_collection():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")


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
