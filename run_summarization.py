#!/usr/bin/env python3
"""The pgn-keras command line. `--help` lists the flags."""

import sys
from collections.abc import Sequence

from flags.parsing import parse_command
from pgn_keras import modes
from pgn_keras.exits import exit_status


def main(arguments: Sequence[str] | None = None) -> int:
    given = sys.argv[1:] if arguments is None else arguments
    return exit_status(lambda: modes.run(parse_command(given)))


if __name__ == "__main__":
    sys.exit(main())
