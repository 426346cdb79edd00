"""--mode=train: make or continue a run."""

from pgn_keras.settings.command import Command
from pgn_keras.training.running import train_run


def run(command: Command) -> None:
    if verdict := train_run(command):
        print(verdict, flush=True)
