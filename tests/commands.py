"""Helpers for tests that drive the command line."""

import json
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.files import is_partial
from pgn_keras.storage.runs import Run, is_run

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "format_1"
STORED_RUN = STORED / "run"
PROGRAM = [sys.executable, str(ROOT / "run_summarization.py")]

TINY = [
    "--hidden_dim=6",
    "--emb_dim=5",
    "--max_enc_steps=8",
    "--max_dec_steps=5",
    "--min_dec_steps=1",
    "--trunc_norm_init_std=0.1",
    "--batch_size=4",
    "--lr=0.01",
]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def error(self):
        """The one line that a refusal ends in."""
        assert "Traceback" not in self.err
        assert self.err.splitlines()[-1].startswith("error: ")
        return self.err.splitlines()[-1]


def spawn(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finish(process, code=0):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == code, err
    return Outcome(code, out, err)


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_pairs(path, count=10, start=0):
    rng = np.random.default_rng(start)
    words = ["red", "green", "blue", "cat", "dog", "runs", "sits", "the"]

    def record(index):
        article = [f"name{index}", *rng.choice(words, rng.integers(2, 7))]
        return {"article": " ".join(article), "summary": " ".join(article[: rng.integers(1, 4)])}

    return write_lines(path, map(record, range(start, start + count)))


def write_bin(path, pairs):
    import tensorflow as tf

    with Path(path).open("wb") as file:
        for article, abstract in pairs:
            example = tf.train.Example()
            example.features.feature["article"].bytes_list.value.append(article.encode())
            example.features.feature["abstract"].bytes_list.value.append(abstract.encode())
            file.write(struct.pack("<q", example.ByteSize()) + example.SerializeToString())
    return path


def latest(folder):
    return Run.open(Path(folder)).load_checkpoint()


def contents(folder):
    """Every file that a user could notice, with its bytes."""
    paths = [p for p in Path(folder).rglob("*") if p.is_file() and p.suffix != ".lock"]
    return {p: p.read_bytes() for p in paths if "prepared" not in p.parts or is_partial(p)}


def assert_same_checkpoint(first, second, tolerance=0.0):
    assert first.progress == second.progress
    assert first.arrays.keys() == second.arrays.keys()
    for name, array in first.arrays.items():
        np.testing.assert_allclose(array, second.arrays[name], rtol=0, atol=tolerance, err_msg=name)


def wait_for_step(folder, step, process):
    """Waits until a live trainer has saved `step` or a later one, and returns it."""
    for _ in range(4000):
        assert process.poll() is None, process.communicate()[1]
        if is_run(folder) and (reached := latest(folder).progress.step) >= step:
            return reached
        time.sleep(0.05)
    raise TimeoutError(f"no checkpoint of step {step}")
