"""Failures of TensorFlow's own file system, told as Python's would be."""

import contextlib
import errno
import os
from collections.abc import Iterator

import tensorflow as tf

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)


@contextlib.contextmanager
def as_os_errors(path: object = None) -> Iterator[None]:
    """TensorFlow files one system error under several classes, but always quotes its text."""
    try:
        yield
    except tf.errors.OpError as error:
        for number in _NO_ROOM:
            if os.strerror(number) in error.message:
                raise OSError(number, os.strerror(number), path and str(path)) from error
        raise
