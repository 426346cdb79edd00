"""One module for each --mode. Each is imported only when it runs, as most need TensorFlow."""

import importlib

from pgn_keras.process import program
from pgn_keras.settings.command import Command, DataSettings
from pgn_keras.storage.destinations import check_destinations

_MODULES = {
    "prepare": "prepare",
    "train": "train",
    "eval": "evaluate",
    "decode": "decode",
    "import": "import_checkpoint",
    "export": "export",
    "experiment": "experiment",
    "serve": "serve",
}


def run(command: Command) -> None:
    options = command.options
    if options.mode == "score":
        from pgn_keras.cli.score import score

        data = DataSettings(**command.data)
        score(
            options.reference, options.decoded.split(","), data.read_options("test", ("summary",))
        )
        return
    check_destinations(command)
    with program.tensorflow():
        importlib.import_module(f"{__name__}.{_MODULES[options.mode]}").run(command)
