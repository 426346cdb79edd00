"""What differs on a host with a GPU."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

_DRIVER_FILES = ("/proc/driver/nvidia/gpus", "/usr/lib/wsl/lib/libcuda.so")  # Linux's, and WSL2's.

_lock = threading.Lock()
_users, _had_tf32 = 0, False


def has_nvidia_gpu() -> bool:
    """Whether TensorFlow ought to see one."""
    is_hidden = os.getenv("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(Path(path).exists() for path in _DRIVER_FILES)


@contextlib.contextmanager
def full_float32() -> Iterator[None]:
    """From Ampere on, TensorFlow rounds the operands of float32 products to 10 bits by default.

    The switch is the process's, so the last thread to leave puts it back.
    """
    import tensorflow as tf

    global _users, _had_tf32
    with _lock:
        if not _users:
            _had_tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
            tf.config.experimental.enable_tensor_float_32_execution(False)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                tf.config.experimental.enable_tensor_float_32_execution(_had_tf32)
