"""Tunes glibc's allocator for XLA, which asks for its whole work space anew on every step.

Elsewhere than on glibc, and in a process that has not called `keep_freed_memory`, nothing happens.
"""

import contextlib
import ctypes
import os
import platform
import threading
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From malloc.h.
_TRIM_SECONDS = 0.2
_MOST_CORES_IN_ONE_ARENA = 2

_libc: ctypes.CDLL | None = None


def keep_freed_memory() -> None:
    """Reuses large blocks, where the default is to unmap them and have the kernel zero new ones.

    This is for programs. A library leaves its host's allocator alone.
    """
    global _libc
    if platform.libc_ver()[0] == "glibc":
        _libc = ctypes.CDLL(None)
        _libc.mallopt(_M_MMAP_MAX, 0)
        _libc.mallopt(_M_TRIM_THRESHOLD, -1)
        # Other arenas map large blocks whatever M_MMAP_MAX says. But all threads take turns in a
        # single one, so this is kept to the number of cores on which it was measured to help.
        if len(os.sched_getaffinity(0)) <= _MOST_CORES_IN_ONE_ARENA:
            _libc.mallopt(_M_ARENA_MAX, 1)


@contextlib.contextmanager
def trimming() -> Iterator[None]:
    """Gives free memory back to the system, during the block and after it.

    The compiler leaves some 400 MB of scraps, too scattered to serve as the work space that the
    same call goes on to need. So they have to be given back from another thread.
    """
    if (libc := _libc) is None:
        yield
        return
    done = threading.Event()

    def trim() -> None:
        libc.malloc_trim(0)
        while not done.wait(_TRIM_SECONDS):
            libc.malloc_trim(0)

    trimmer = threading.Thread(target=trim)
    trimmer.start()
    try:
        yield
    finally:
        done.set()
        trimmer.join()
        libc.malloc_trim(0)
