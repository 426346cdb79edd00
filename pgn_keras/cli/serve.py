"""--mode=serve: a run behind an address."""

import logging

from pgn_keras.cli import chosen_run
from pgn_keras.serving.app import make_app
from pgn_keras.serving.engine import Engine
from pgn_keras.serving.listening import bound_socket, serve
from pgn_keras.settings.command import Command
from pgn_keras.storage.checkpoints import WEIGHTS
from pgn_keras.storage.loading import load_for_decoding

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    options, stored = command.options, chosen_run.open_run(command)
    name = stored.folder.resolve().name
    checkpoint = stored.load_checkpoint(options.checkpoint, WEIGHTS)
    with bound_socket(options.host, options.port) as socket:
        model = load_for_decoding(stored, checkpoint, command.settings)
        _log.info("Compiling, so that no request has to wait for that.")
        with Engine(model, options.max_queue) as engine:
            serve(make_app(engine, name), socket, name)
