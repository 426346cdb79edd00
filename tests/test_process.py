"""The compilation cache, and what differs on a host with a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from pgn_keras.kernels import tensors
from pgn_keras.process import compilation_cache as cache
from pgn_keras.process import devices
from tests import small_models
from tests.commands import ROOT, TINY, assert_same_checkpoint, finish, latest, spawn, write_pairs

linux = pytest.mark.skipif(sys.platform != "linux", reason="the cache is for Linux")


@pytest.fixture
def shared(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_FREE_BYTES_NEEDED", 0)
    return tmp_path / "xla"


def use(shared, **entries):
    """One command, which compiles `entries`. Returns those that it found."""
    own = cache.check_out(shared)
    found = {path.stem: path.read_bytes() for path in own.iterdir()}
    for name, contents in entries.items():
        (own / f"{name}.pb").write_bytes(contents)
    cache.check_in(own)
    return found


@linux
def test_only_whole_entries_of_this_machine_reach_tensorflow(shared, monkeypatch):
    assert use(shared, a=b"one", b=b"two") == {}
    assert use(shared) == {"a": b"one", "b": b"two"}
    next(shared.glob("*-a.pb")).write_bytes(b"onE")
    assert use(shared) == {"b": b"two"}
    monkeypatch.setattr(cache, "_machine", lambda: "another")
    assert use(shared) == {}
    shared.chmod(0o777)
    assert cache.check_out(shared) is None


@linux
def test_the_cache_is_bounded_and_drops_what_a_killed_process_left(shared, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 8)
    use(shared, old=b"12345")
    os.utime(next(shared.iterdir()), (0, 0))
    (shared / "in-use-99999999-x").mkdir()
    live = cache.check_out(shared)
    use(shared, new=b"12345")
    assert use(shared).keys() == {"new"} and len(list(shared.iterdir())) == 2
    assert (live / "old.pb").exists()


@linux
@pytest.mark.slow
def test_a_resumed_run_asks_for_the_same_entries_and_is_still_exact(tmp_path):
    data = write_pairs(tmp_path / "a.jsonl")

    def train(name, steps, cache_home):
        flags = [f"--data_path={data}", f"--log_root={tmp_path}", f"--exp_name={name}", *TINY]
        environment = os.environ | {"XDG_CACHE_HOME": str(cache_home)}
        finish(spawn("--mode=train", f"--max_steps={steps}", *flags, env=environment))
        # The hash of each call's signature. That of its program can have two values, by chance.
        return {path.name.split("__")[1] for path in cache_home.rglob("*.pb")}

    first = train("parts", 1, tmp_path / "cache")
    if not first:
        pytest.skip("the disk is too full for the cache")
    assert train("parts", 2, tmp_path / "cache") == first
    assert not train("whole", 2, data)  # A file is no place for a cache, and that is no error.
    assert_same_checkpoint(latest(tmp_path / "parts"), latest(tmp_path / "whole"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"coverage": True, "multi_hop": True}, {"model": "leafnats"}], ids=str
)
def test_the_loops_for_a_gpu_have_static_trip_counts_and_the_same_results(monkeypatch, settings):
    model = small_models.build(**settings)
    batch = small_models.encode(model, small_models.PAIRS[1:])
    expected = small_models.losses_and_gradients(model, batch)

    def loops_and_bounds():
        program = tf.function(lambda b: model(b).trace.attention, jit_compile=True, autograph=False)
        text = program.experimental_get_compiler_ir(batch)(stage="optimized_hlo")
        return text.count(" while("), text.count("known_trip_count")

    loops, bounded = loops_and_bounds()
    assert bounded < loops
    monkeypatch.setattr(tensors, "on_gpu", lambda: True)
    loops, bounded = loops_and_bounds()
    assert bounded == loops > 0
    for ours, theirs in zip(
        small_models.losses_and_gradients(model, batch, traced=True), expected, strict=True
    ):
        for name, value in theirs.items():
            np.testing.assert_allclose(ours[name], value, atol=1e-5, rtol=1e-3, err_msg=name)


def test_tf32_is_off_until_the_last_user_leaves():
    is_on = tf.config.experimental.tensor_float_32_execution_enabled
    first, second = devices.full_float32(), devices.full_float32()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert not is_on()
    second.__exit__(None, None, None)
    assert is_on()


@pytest.mark.slow
def test_a_gpu_that_tensorflow_cannot_use_is_explained():
    program = "from pgn_keras.process import devices as d, runtime as r\n"
    program += "d.has_nvidia_gpu = lambda: True\nr.start_tensorflow()"
    ended = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True
    )
    assert "cannot use" in ended.stderr and ended.stderr.partition("said:")[2].strip()
