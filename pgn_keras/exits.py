"""How a process of ours logs and ends. No TensorFlow."""

import logging
import os
import signal
import sys
from collections.abc import Callable

from data_pipeline.errors import UserError


def ending_signals() -> list[signal.Signals]:
    """Those that ask a process to end. Under `nohup`, a hang-up does not."""
    endings = (signal.SIGTERM, signal.SIGHUP)
    return [number for number in endings if signal.getsignal(number) != signal.SIG_IGN]


def exit_status(work: Callable[[], object]) -> int:
    """Does `work`, logging to standard error. A fault that is no bug becomes one line there."""
    _log_to_standard_error()
    # As an exception, a termination unwinds the blocks that remove unfinished files.
    for ending in ending_signals():
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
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


def _log_to_standard_error() -> None:
    for package in ("data_pipeline", "flags", "pgn_keras"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
