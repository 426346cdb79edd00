"""Process-wide set-up that has to precede the import of TensorFlow."""

import contextlib
import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def start_tensorflow() -> None:
    """Imports TensorFlow quietly and tuned. Variables that the user has set are respected."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # XLA stops at 256-bit vectors by default; attention's tanh is faster on AVX-512. A later
    # flag wins, so the user's come last.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_prefer_vector_width=512 {os.getenv('XLA_FLAGS', '')}"
    with _held_stderr():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks. This is for programs: a library leaves malloc alone.

    XLA asks for its work space anew on every step. By default glibc maps and unmaps so large a
    block, and the kernel then zeroes every page of it again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_ARENA_MAX, 1)  # Other arenas map large blocks whatever M_MMAP_MAX says.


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
