"""Imports TensorFlow and Keras quietly and tuned, and leaves the environment as it was."""

import contextlib
import functools
import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from data_pipeline.errors import UserError
from pgn_keras.process import devices

# XLA stops at 256-bit vectors by default, and attention's tanh is faster with AVX-512.
_XLA_FLAGS = "--xla_cpu_prefer_vector_width=512"

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def tensorflow() -> Iterator[None]:
    """For work that uses TensorFlow. Its errors that are no bug become ours."""
    start_tensorflow()
    import tensorflow as tf

    from data_pipeline.tensorflow_files import as_os_errors

    try:
        with _tuned_xla(), devices.full_float32(), as_os_errors():
            yield
    except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
        # TensorFlow's words for too little memory, and a folder that is not ours.
        raise UserError(error.message[:400]) from error


def start_tensorflow() -> None:
    with _environment(KERAS_BACKEND="tensorflow"):
        if "tensorflow" not in sys.modules:
            _import_tensorflow()
        import keras
    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"this process runs Keras on {keras.backend.backend()}, and pgn-keras needs it on "
            "TensorFlow; set KERAS_BACKEND=tensorflow before Keras is imported"
        )


@functools.cache
def start_xla() -> None:
    """For work that compiles later. XLA reads its flags once, when it first compiles."""
    import tensorflow as tf

    with _tuned_xla():
        tf.function(lambda x: x + 1, jit_compile=True, autograph=False)(tf.constant(0))


def _import_tensorflow() -> None:
    expects_gpu = devices.has_nvidia_gpu()
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ and os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        with _no_collection():
            _find_gpus()
        return
    # The cause of a broken CUDA install is a warning.
    quiet = _environment(TF_CPP_MIN_LOG_LEVEL="1" if expects_gpu else "3")
    with tempfile.TemporaryFile() if expects_gpu else Path(os.devnull).open("r+b") as held:
        with quiet, _stderr_into(held), _no_collection():
            gpus = _find_gpus()
        if expects_gpu and not gpus:
            held.seek(0)
            _log.warning(
                'This machine has an NVIDIA GPU that TensorFlow cannot use. pip install ".[gpu]" '
                "brings the CUDA libraries. TensorFlow said:\n%s",
                held.read().decode(errors="replace").strip(),
            )


def _find_gpus() -> list[object]:
    import tensorflow as tf

    return tf.config.list_physical_devices("GPU")


def _tuned_xla() -> contextlib.AbstractContextManager[None]:
    return _environment(XLA_FLAGS=f"{_XLA_FLAGS} {os.getenv('XLA_FLAGS', '')}")  # Later wins.


@contextlib.contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """The libraries read these once. Other programs that the user starts would read them too."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextlib.contextmanager
def _stderr_into(sink: IO[bytes]) -> Iterator[None]:
    """Holds the banners that TensorFlow's libraries print before they read their log level."""
    sys.stderr.flush()
    original = os.dup(2)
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
