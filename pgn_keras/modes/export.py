"""--mode=export: a run as a SavedModel."""

from pathlib import Path

from pgn_keras.checkpoints import WEIGHTS
from pgn_keras.command import Command
from pgn_keras.decoding.export import export
from pgn_keras.loading import load_for_decoding
from pgn_keras.modes import held_out


def run(command: Command) -> None:
    options = command.options
    stored = held_out.open_run(command)
    checkpoint = stored.load_checkpoint(options.checkpoint, WEIGHTS)
    config, model, _ = load_for_decoding(stored, checkpoint, command.settings)
    print(export(model, config, Path(options.export_dir)))
