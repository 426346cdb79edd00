"""How a process of ours logs and ends. No TensorFlow."""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator

from data_pipeline.errors import UserError


def ending_signals() -> list[signal.Signals]:
    """Those that ask a process to end. Under `nohup`, a hang-up does not."""
    endings = (signal.SIGTERM, signal.SIGHUP)
    return [number for number in endings if signal.getsignal(number) != signal.SIG_IGN]


def exit_status(work: Callable[[], object]) -> int:
    """Does `work`, logging to standard error. A fault that is no bug becomes one line there."""
    # As an exception, a termination unwinds the blocks that remove unfinished files.
    for ending in ending_signals():
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        with logging_to_standard_error():
            work()
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        print("error:", " ".join(message.splitlines()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


@contextlib.contextmanager
def logging_to_standard_error() -> Iterator[None]:
    loggers = list(map(logging.getLogger, ("data_pipeline", "pgn_keras")))
    before = [(logger.handlers, logger.propagate, logger.level) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger, (handlers, propagate, level) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)
