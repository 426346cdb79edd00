"""One module for each --mode. Each is imported only when it runs, as most need TensorFlow."""

import contextlib
import gc
import importlib
from collections.abc import Iterator

from data_pipeline.errors import UserError
from pgn_keras import heap, runtime
from pgn_keras.command import Command, DataSettings
from pgn_keras.modes.destinations import check_destinations

_MODULES = {
    "prepare": "prepare",
    "train": "train",
    "eval": "evaluate",
    "decode": "decode",
    "import": "import_checkpoint",
    "export": "export",
    "experiment": "experiment",
}


def run(command: Command) -> None:
    options = command.options
    if options.mode == "score":
        from pgn_keras.modes.score import score

        data = DataSettings(**command.data)
        score(
            options.reference, options.decoded.split(","), data.read_options("test", ("summary",))
        )
        return
    check_destinations(command)
    with tensorflow():
        importlib.import_module(f"{__name__}.{_MODULES[options.mode]}").run(command)


@contextlib.contextmanager
def tensorflow() -> Iterator[None]:
    """Sets this process up for TensorFlow, and turns its errors that are no bug into ours."""
    heap.keep_freed_memory()
    runtime.start_tensorflow()
    gc.freeze()  # What has been imported stays, so later collections need not look at it.
    import tensorflow as tf

    from data_pipeline.tensorflow_files import as_os_errors

    try:
        with as_os_errors():
            yield
    except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
        # TensorFlow's words for too little memory, and a folder that is not ours.
        raise UserError(error.message[:400]) from error
