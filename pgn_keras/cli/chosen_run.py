"""The run and the checkpoints that a command names."""

import time
from collections.abc import Iterator

from pgn_keras.settings.command import Command, Options
from pgn_keras.storage import ready_models
from pgn_keras.storage.checkpoints import Checkpoint
from pgn_keras.storage.runs import Run, is_being_trained, is_run

_POLL_SECONDS = 1


def open_run(command: Command) -> Run:
    options = command.options
    folder = ready_models.locate(options.pretrained) if options.pretrained else options.run_folder
    while not options.single_pass and not is_run(folder) and is_being_trained(folder):
        time.sleep(_POLL_SECONDS)
    return Run.open(folder, command.settings, options.vocab_path)


def checkpoints(run: Run, options: Options, prefix: str = "") -> Iterator[Checkpoint]:
    """The chosen checkpoint and, with --nosingle_pass, each later one until its trainer ends."""
    seen = None
    while True:
        follow = not options.single_pass and is_being_trained(run.folder)
        if (newest := run.checkpoint_paths()[:1]) != seen:
            seen = newest
            wants_latest = options.mode == "eval" or not options.single_pass
            yield run.load_checkpoint(
                options.checkpoint or ("latest" if wants_latest else ""), prefix
            )
        elif follow:
            time.sleep(_POLL_SECONDS)
        if not follow:
            return
