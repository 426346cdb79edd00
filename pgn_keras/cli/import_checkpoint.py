"""--mode=import: a run from a checkpoint of the original code."""

from pathlib import Path

from data_pipeline.errors import UserError
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.settings.command import Command, DataSettings
from pgn_keras.settings.config import FIXED, Config
from pgn_keras.storage import see2017
from pgn_keras.storage.loading import load_for_decoding
from pgn_keras.storage.runs import Run, is_run, sole_writer

# See trained her released model on 100 tokens of each summary, and decoded it to 120.
_ORIGINAL_DEFAULTS = {
    "optimizer": "adagrad",
    "batch_size": 16,
    "max_dec_steps": 120,
    "max_target_steps": 100,
}


def run(command: Command) -> None:
    options, folder = command.options, command.options.run_folder
    checkpoint, implied = see2017.read_checkpoint(Path(options.tf1_checkpoint))
    size = command.settings.get("vocab_size", implied["vocab_size"])
    vocabulary = Vocabulary.read(Path(options.vocab_path), size)
    if len(vocabulary) != implied["vocab_size"]:
        raise UserError(
            f"the checkpoint has {implied['vocab_size']} words, but --vocab_path with "
            f"--vocab_size={size} gives {len(vocabulary)}"
        )
    implied["vocab_size"] = size
    for name, value in implied.items():
        if command.settings.get(name, value) != value:
            raise UserError(
                f"--{name}={command.settings[name]} contradicts the checkpoint, which has {value}"
            )
    given = command.settings | implied
    config = Config.create(_ORIGINAL_DEFAULTS | {n: given[n] for n in given if n in FIXED}).updated(
        given
    )
    imported = Run(folder, config, DataSettings(), vocabulary, assets={}, corpus=None)
    load_for_decoding(imported, checkpoint, {})  # Proves that every weight is there, and fits.

    with sole_writer(folder):
        if is_run(folder):
            raise UserError(f"{folder} is a run already; choose another --exp_name")
        imported.create(checkpoint.progress, checkpoint.arrays.items())
    sizes = ", ".join(
        f"{name}={implied[name]}"
        for name in ("hidden_dim", "emb_dim", "vocab_size", "pointer_gen", "coverage")
    )
    print(f"{folder}: step {checkpoint.progress.step}, {sizes}")
