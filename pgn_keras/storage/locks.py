"""Who may write to a run or an experiment. The system frees a lock however its holder ends."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from data_pipeline.errors import UserError

_GLANCE_SECONDS = 0.5  # Others hold a lock for an instant, to see whether it is held.


@contextlib.contextmanager
def exclusive(path: Path, refusal: str) -> Iterator[None]:
    try:
        held = FileLock(path, preserve_lock_file=True).acquire(timeout=_GLANCE_SECONDS)
    except Timeout as error:
        raise UserError(refusal) from error
    with held:
        yield


def in_turn(path: Path) -> FileLock:
    return FileLock(path, preserve_lock_file=True)


def is_held(path: Path) -> bool:
    try:
        if path.exists():
            with FileLock(path, preserve_lock_file=True).acquire(timeout=_GLANCE_SECONDS / 5):
                pass
    except Timeout:
        return True
    except OSError:  # The folder is read-only.
        pass
    return False
