"""Real processes, really killed. PGN_KILLS sets how many times."""

import os
import random
import signal
import time

import pytest

from pgn_keras.storage.runs import Run
from tests.commands import (
    TINY,
    assert_same_checkpoint,
    finish,
    latest,
    spawn,
    wait_for_step,
    write_pairs,
)

KILLS = int(os.environ.get("PGN_KILLS", "2"))


@pytest.mark.slow
def test_a_killed_run_ends_bit_for_bit_where_an_unbroken_one_does(cli, tmp_path):
    folder, rng = tmp_path / "runs" / "default", random.Random(KILLS)
    data = [f"--data_path={write_pairs('a.jsonl', 50)}", *TINY, "--dropout=0.2", "--recon=idf"]
    if KILLS > 2:  # Each of these costs a compilation on every start.
        data += [
            f"--eval_data_path={write_pairs('b.jsonl', 4, 90)}",
            "--eval_every=25",
            "--rouge_examples=0",
        ]
        data += ["--coverage_from_step=100"]
    # Saving takes most of a step's time here, so most kills land in the middle of a save.
    flags, step = ["--mode=train", *data, "--checkpoint_every=1"], 0
    for kill in range(KILLS):
        process = spawn(*flags)
        try:
            if kill % 5 == 2:
                time.sleep(rng.uniform(0, 8))  # While it starts.
            else:
                step = wait_for_step(folder, step + 2, process)
                time.sleep(rng.uniform(0, 0.5))
        finally:
            process.kill()
        finish(process, -signal.SIGKILL)
        assert latest(folder).progress.step >= step
        step = latest(folder).progress.step

    end = f"--max_steps={step + 10}"
    assert "damaged" not in cli(*flags, end).err
    cli(*flags, end, "--exp_name=unbroken", "--checkpoint_every=1000")
    assert_same_checkpoint(latest(folder), latest("runs/unbroken"))
    assert len(list((folder / "checkpoints").iterdir())) == 3


@pytest.mark.slow
def test_a_live_trainer_can_be_read_and_followed_and_saves_when_told_to_stop(cli, tmp_path, eager):
    folder, data = tmp_path / "runs" / "default", f"--data_path={write_pairs('a.jsonl', 4)}"
    trainer, follower = spawn("--mode=train", data, *TINY, "--checkpoint_every=997"), None
    try:
        wait_for_step(folder, 0, trainer)
        follower = spawn("--mode=eval", data, "--split=validation", "--nosingle_pass")
        assert "another process" in cli("--mode=train", fails=True).error
        wait_for_step(folder, 1, trainer)
        assert "ROUGE-1" in cli("--mode=decode", data).out
        assert follower.stdout.readline().startswith("Step ")
        trainer.send_signal(signal.SIGTERM)
        outcome = finish(trainer, 128 + signal.SIGTERM)
        step = latest(folder).progress.step
        assert f"Saved step {step} " in outcome.err
        assert f"Step {step}," in finish(follower).out
        assert Run.open(folder).load_checkpoint("best").progress.step > 0
    finally:
        for process in filter(None, (trainer, follower)):
            process.kill()
