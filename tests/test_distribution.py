"""However a batch is divided, the update is that of the whole batch."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.commands import (
    ROOT,
    TINY,
    assert_same_checkpoint,
    finish,
    latest,
    spawn,
    wait_for_step,
    write_pairs,
)

# 11 examples in batches of 5: every batch divides unevenly, and the last leaves a replica empty.
# Adagrad, unlike Adam, shows a gradient's scale, and the low limit makes every step clip.
FLAGS = [
    "--mode=train",
    *TINY,
    "--batch_size=5",
    "--optimizer=adagrad",
    "--lr=0.1",
    "--max_grad_norm=0.05",
    "--coverage",
]

TWO_DEVICES = """
import sys, tensorflow as tf
cpu, = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from run_summarization import main
sys.exit(main())
"""


@pytest.fixture
def flags(cli):
    return [*FLAGS, f"--data_path={write_pairs('a.jsonl', 11)}"]


def assert_equals_one_device(cli, flags):
    ours = latest("runs/default")
    cli(*flags, f"--max_steps={ours.progress.step}", "--exp_name=whole")
    assert_same_checkpoint(ours, latest("runs/whole"), tolerance=2e-6)


@pytest.mark.slow
def test_accumulation(cli, flags, eager):
    cli(*flags, "--max_steps=4", "--accumulation_steps=3")
    assert_equals_one_device(cli, flags)


@pytest.mark.slow
def test_two_devices_with_accumulation(cli, flags, eager):
    command = [sys.executable, "-c", TWO_DEVICES, *flags, "--max_steps=4", "--accumulation_steps=2"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "2 replicas" in done.stderr
    assert_equals_one_device(cli, flags)


@pytest.mark.slow
def test_two_workers_of_which_one_is_killed_and_restarted(cli, flags, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}

    def worker(index):
        task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return spawn(
            *flags, "--max_steps=60", "--checkpoint_every=1", env=os.environ | {"TF_CONFIG": task}
        )

    workers = [worker(0), worker(1)]
    try:
        wait_for_step(tmp_path / "runs/default", 2, workers[0])
        workers[1].kill()
        finish(workers[1], -9)
        assert latest("runs/default").progress.step < 60
        workers[1] = worker(1)
        chief, other = map(finish, workers)
    finally:
        for process in workers:
            process.kill()
    assert "2 replicas" in chief.err and "Resuming" in other.err
    assert "Saved step 60" in chief.err and "Saved" not in other.err
    assert_equals_one_device(cli, flags)
