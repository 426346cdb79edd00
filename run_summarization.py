#!/usr/bin/env python3
"""The pgn-keras command line. `--help` lists the flags."""

import logging
import os
import signal
import sys
from collections.abc import Sequence

from data_pipeline.errors import UserError
from flags.parsing import parse_command
from pgn_keras import modes


def main(arguments: Sequence[str] | None = None) -> int:
    _log_to_standard_error()
    # As an exception, a termination unwinds the blocks that remove unfinished files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        modes.run(parse_command(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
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


if __name__ == "__main__":
    sys.exit(main())
