"""Damage, full disks and format versions."""

import dataclasses
import errno
import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.errors import UserError
from pgn_keras.settings.config import Config
from pgn_keras.storage.checkpoints import Checkpoint, Progress, write_checkpoint
from pgn_keras.storage.runs import Run, is_being_trained, sole_writer
from tests.commands import STORED_RUN, contents, latest


def add_checkpoint(folder, step):
    run = Run.open(folder)
    checkpoint = run.load_checkpoint()
    run.save_checkpoint(
        dataclasses.replace(checkpoint.progress, step=step), checkpoint.arrays.items()
    )
    return run.checkpoint_paths()[0]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-30], lambda b: b[:5000] + bytes(8) + b[5008:]]
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(trained, caplog, damage):
    step = latest(trained).progress.step
    newest = add_checkpoint(trained, 9000)
    assert latest(trained).progress.step == 9000
    newest.write_bytes(damage(newest.read_bytes()))
    assert latest(trained).progress.step == step
    assert f"{newest.name} is damaged" in caplog.text


def test_a_run_with_no_whole_checkpoint_is_never_started_over(cli, trained):
    for path in (trained / "checkpoints").iterdir():
        path.write_bytes(b"x")
    for mode in ("decode", "train"):
        assert "no whole checkpoint" in cli(f"--mode={mode}", "--max_examples=4", fails=True).error


def test_old_checkpoints_are_pruned_and_a_reader_follows(trained, monkeypatch):
    read = Checkpoint.read

    def read_late(path, prefix):
        monkeypatch.setattr(Checkpoint, "read", read)
        for step in range(9000, 9005):
            add_checkpoint(trained, step)
        return read(path, prefix)

    monkeypatch.setattr(Checkpoint, "read", read_late)
    assert latest(trained).progress.step == 9004
    assert len(Run.open(trained).checkpoint_paths()) == 3


def test_a_non_finite_weight_is_never_saved(trained):
    before = contents(trained)
    with pytest.raises(UserError, match="not finite"):
        Run.open(trained).save_checkpoint(Progress(), [("weights/a", np.array([np.nan]))])
    assert contents(trained) == before


def test_a_full_disk_is_named_and_harms_nothing(cli, trained, monkeypatch):
    def fill(file, *_, **__):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(trained)
    monkeypatch.setattr(np, "save", fill)
    error = cli("--mode=train", "--convert_to_coverage_model", fails=True).error
    assert "No space left" in error and "checkpoints" in error
    assert contents(trained) == before


def test_a_second_trainer_is_refused(cli, trained):
    with sole_writer(trained):
        assert is_being_trained(trained)
        assert "another process" in cli("--mode=train", fails=True).error
    assert not is_being_trained(trained)


def edit_record(folder, edit):
    record = json.loads((STORED_RUN / "run.json").read_text())
    edit(record)
    (folder / "run.json").write_text(json.dumps(record))


def test_a_newer_format_a_changed_vocabulary_or_other_sizes_are_refused(cli, trained):
    edit_record(trained, lambda record: record.update(format_version=2))
    assert "upgrade pgn-keras" in cli("--mode=decode", fails=True).error
    edit_record(trained, lambda record: record["config"].update(hidden_dim=8000))
    assert "sizes" in cli("--mode=decode", fails=True).error
    (trained / "vocab").write_text("the 1\n")
    assert "vocab is damaged" in cli("--mode=decode", fails=True).error


def test_a_run_with_a_retired_setting_opens_though_the_flag_is_refused(cli, trained):
    before = Run.open(trained).config
    edit_record(trained, lambda record: record["config"].update(recon="idf", recon_centered=True))
    assert Run.open(trained).config == dataclasses.replace(before, recon="idf")
    assert "recon_centered" in cli("--mode=train", "--recon_centered", fails=True).error


def test_loading_runs_no_pickled_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "a.npz", index=np.array([MakesAFolder()], object))
    with pytest.raises(UserError, match="damaged"):
        Checkpoint.read(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()
    np.load(tmp_path / "a.npz", allow_pickle=True)["index"]
    assert (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return shutil.copytree(STORED_RUN, tmp_path_factory.mktemp("fuzz") / "run")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)
PLACES = [(None, key) for key in ("config", "data", "format_version", "vocab_digest")]
PLACES += [("config", field.name) for field in dataclasses.fields(Config)] + [
    ("data", "data_path"),
    ("data", "x"),
]


@given(st.sampled_from(PLACES), JSON)
def test_any_edit_of_the_record_gives_a_valid_run_or_a_clear_error(scratch, place, value):
    section, key = place
    edit_record(scratch, lambda record: record.get(section, record).update({key: value}))
    try:
        config = Run.open(scratch).config
    except UserError as error:
        assert "damaged" in str(error) or "upgrade" in str(error)
    else:
        assert section != "config" or getattr(config, key) == value


@given(st.data())
def test_any_changed_byte_of_a_checkpoint_is_noticed_or_harmless(scratch, data):
    path, arrays = scratch / "small.npz", {"weights/a": np.arange(5.0), "adam/b": np.ones(2)}
    write_checkpoint(path, Progress(step=3), arrays.items())
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        checkpoint = Checkpoint.read(path)
    except UserError as error:
        assert "damaged" in str(error)
    else:
        assert checkpoint.progress == Progress(step=3)
        np.testing.assert_equal(checkpoint.arrays, arrays)
