"""The standard job, its useful work, and the yardstick that efficiency is measured against."""

import importlib
import resource
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pgn_keras.cli.arguments import parse_command
from pgn_keras.process import program
from pgn_keras.settings.command import Command

# Forward, per real token, at E 128, H 256, V 50,000. Training costs three times as much.
SOURCE_FLOP, TARGET_FLOP = 2.1e6, 28.7e6
# The sequence reconstructor's five matrices, per source token.
SEQUENCE_FLOP = 2 * (256 * 50_000 + 384 * 128 + 384 * 1024 + 2 * 512 * 256)
BEAM_SIZE, DECODE_STEPS = 4, 61

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    data: Path  # One of See's .bin files.
    vocab: Path
    scratch: Path
    steps: int

    def command(self, *flags: str) -> Command:
        """The standard training command. Later flags win."""
        standard = [
            f"--data_path={self.data}",
            f"--vocab_path={self.vocab}",
            f"--log_root={self.scratch}",
        ]
        return parse_command(["--mode=train", "--coverage", *standard, *flags])


def training_flop(source_lengths: np.ndarray, target_lengths: np.ndarray) -> float:
    return 3 * (
        SOURCE_FLOP * float(np.sum(source_lengths)) + TARGET_FLOP * float(np.sum(target_lengths))
    )


class Yardstick:
    """A 2048-square XLA matrix product. Sample it between the timed calls: machines drift."""

    def __init__(self) -> None:
        import tensorflow as tf

        self._matrix = tf.random.stateless_normal([2048, 2048], [0, 0])
        self._product = tf.function(lambda matrix: matrix @ matrix, jit_compile=True)
        self._product(self._matrix)
        self._seconds: list[float] = []

    def sample(self) -> None:
        started = time.perf_counter()
        float(self._product(self._matrix)[0, 0])  # Reading it waits for an accelerator.
        self._seconds.append(time.perf_counter() - started)

    @property
    def flop_per_second(self) -> float:
        return 2 * 2048**3 / statistics.median(self._seconds)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB.


def call(module: str, function: str, *arguments: object) -> Figures | None:
    """Starts TensorFlow as the command line does, and then takes one measure."""
    with program.tensorflow():
        return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*arguments)
