"""Sets a process up for TensorFlow as only a program may. The library leaves its host alone."""

import contextlib
import gc
import os
from collections.abc import Iterator

from pgn_keras.process import compilation_cache, heap, runtime


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Wraps a call that traces and compiles a program. Outside `tensorflow`, it does nothing."""
    compilation_cache.align_names()
    with heap.trimming():
        yield


@contextlib.contextmanager
def tensorflow() -> Iterator[None]:
    """Variables that the user has set are respected."""
    heap.keep_freed_memory()
    # oneDNN serves only uncompiled ops, and brings a pool that never gives memory back.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with compilation_cache.in_use(), runtime.tensorflow():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        gc.freeze()  # What has been imported stays, so later collections need not look at it.
        yield
