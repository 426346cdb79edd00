#!/usr/bin/env python3
"""The pgn-keras command line. `--help` lists the flags."""

import sys
from collections.abc import Sequence

from pgn_keras import cli
from pgn_keras.cli.arguments import parse_command
from pgn_keras.process.exits import exit_status


def main(arguments: Sequence[str] | None = None) -> int:
    given = sys.argv[1:] if arguments is None else arguments
    return exit_status(lambda: cli.run(parse_command(given)))


if __name__ == "__main__":
    sys.exit(main())
