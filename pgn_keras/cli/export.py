"""--mode=export: a run as a SavedModel."""

from pathlib import Path

from pgn_keras.cli import chosen_run
from pgn_keras.decoding.export import export
from pgn_keras.settings.command import Command
from pgn_keras.storage.checkpoints import WEIGHTS
from pgn_keras.storage.loading import load_for_decoding


def run(command: Command) -> None:
    options = command.options
    stored = chosen_run.open_run(command)
    checkpoint = stored.load_checkpoint(options.checkpoint, WEIGHTS)
    model = load_for_decoding(stored, checkpoint, command.settings)
    print(export(model, Path(options.export_dir)))
