"""Outputs are what their names say, and harm neither an input nor each other."""

import csv
import gzip
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline import files
from data_pipeline.writers import as_inert_cell, from_inert_cell, record_file
from pgn_keras.process import runtime
from tests.commands import STORED, contents, finish, read_lines, spawn, write_lines, write_pairs

RECORDS = read_lines(STORED / "expected.jsonl")[:2]
DECODE = ["--mode=decode", "--overwrite"]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--data_path=in.jsonl --output=in.jsonl", "is the input"),
        ("in.jsonl --exp_name=default --report=./data/../in.jsonl", "is the input"),
        ("--data_path=in.jsonl --output=link.jsonl", "is the input"),
        ("--data_path=in.jsonl --output=hard.jsonl", "is the input"),
        ("--data_path=*n.jsonl --output=absent/../in.jsonl", "is the input"),
        ("--data_path=data --output=in.jsonl", "is the input"),
        ("--data_path=data --output=shortcut/new/out.jsonl", "inside the input"),
        ("--data_path=a.source --output=a.target", "is the input"),
        ("--data_path=a.source --summary_path=notes --report=notes", "is the input"),
        ("--data_path=attn_vis_data.json --report=r.html", "is the input"),
        ("--data_path=in.jsonl --output=runs/default/run.json", "is the input"),
        ("--data_path=in.jsonl --output=runs/default/checkpoints/x", "inside the input"),
        ("in.jsonl --pretrained=runs/default --output=runs/default/x", "inside the input"),
        ("--data_path=in.jsonl --output=x --report=./x", "its own path"),
        ("--data_path=in.jsonl --output=x --report=x/r.html", "its own path"),
        ("--data_path=in.jsonl --output=attn_vis_data.json --report=r.html", "its own path"),
        ("--data_path=in.jsonl --output=- --report=-", "standard output"),
        ("--data_path=in.jsonl --output=x --report=notes/r.html", "cannot write in"),
        ("--data_path=in.jsonl --output=data", "is a folder"),
        ("--data_path=in.jsonl --output=x.xlsx", "cannot write .xlsx"),
        ("--mode=eval --data_path=in.jsonl --output=link.jsonl", "is the input"),
        ("--mode=export --export_dir=notes", "not a folder"),
        ("--mode=export --export_dir=runs/default/checkpoints", "is the input"),
        ("--mode=prepare --data_path=data --output=data/ready", "inside the input"),
        ("--mode=prepare --data_path=shortcut/a.jsonl --output=.", "holds the input"),
        ("--mode=train --data_path=data --log_root=data/runs", "inside the input"),
    ],
)
def test_a_harmful_output_is_refused_before_any_work(cli, trained, monkeypatch, flags, named):
    for name in ("in.jsonl", "attn_vis_data.json", "a.source", "a.target", "notes"):
        write_lines(name, RECORDS)
    Path("data").mkdir()
    Path("data/a.jsonl").symlink_to("../in.jsonl")
    Path("link.jsonl").symlink_to("in.jsonl")
    Path("shortcut").symlink_to("data")
    os.link("in.jsonl", "hard.jsonl")
    before = contents(".")
    monkeypatch.setattr(runtime, "start_tensorflow", pytest.fail)
    assert named in cli(*DECODE, *flags.split(), fails=True).error
    assert contents(".") == before


def test_an_input_behind_standard_input_is_safe(tmp_path):
    path = write_lines(tmp_path / "in.jsonl", RECORDS)
    with path.open() as file:
        process = spawn("-", f"--output={path}", "--overwrite", stdin=file)
    assert "standard input" in finish(process, 1).error


def test_each_suffix_gets_its_format(tmp_path):
    records = [{"id": "-1", "summary": "=1+1,\n“é”", "spans": [[0, 4]]}, {"id": "b", "summary": ""}]

    def written(name):
        with record_file(str(tmp_path / name), ["id", "summary", "spans"]) as write:
            for record in records:
                write(record)
        return (tmp_path / name).read_bytes()

    assert list(map(json.loads, written("a").splitlines())) == records
    assert gzip.decompress(written("a.jsonl.GZ")) == written("a")
    assert json.loads(written("a.json")) == records
    assert written("a.txt").decode() == "=1+1, “é”\n\n"
    for name, delimiter in (("a.csv", ","), ("a.tsv", "\t")):
        lines = written(name).decode("utf-8-sig").splitlines(keepends=True)
        assert list(csv.reader(lines, delimiter=delimiter)) == [
            ["id", "summary", "spans"],
            ["'-1", "'=1+1,\n“é”", "[[0, 4]]"],
            ["b", "", ""],
        ]


@given(st.text("'=+-@ \ta"))
def test_no_cell_is_a_formula_and_each_can_be_restored(text):
    cell = as_inert_cell(text)
    assert not cell.lstrip(" ").startswith(tuple("=+-@")) and not cell.startswith("\t")
    assert from_inert_cell(cell) == text


def test_piped_json_is_only_json_and_a_read_only_run_is_left_alone(cli, trained, eager):
    write_lines("in.jsonl", RECORDS)
    trained.chmod(0o555)
    before = contents(trained)
    outcome = cli(*DECODE, "--data_path=in.jsonl", "--output=-", "--report=out/r.html")
    assert [json.loads(line)["summary"] for line in outcome.out.splitlines()] == [
        record["summary"] for record in RECORDS
    ]
    assert "ROUGE-1" in outcome.err and not Path("-").exists()
    assert sorted(path.name for path in Path("out").iterdir()) == ["attn_vis_data.json", "r.html"]
    evaluated = cli("--mode=eval", "--eval_data_path=in.jsonl", "--output=-")
    assert len(list(map(json.loads, evaluated.out.splitlines()))) == len(RECORDS)
    assert contents(trained) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        ["--mode=prepare", "--data_path=in.jsonl", "--output=out"],
        ["--mode=export", "--export_dir=out"],
    ],
    ids=["prepare", "export"],
)
def test_a_file_size_limit_gets_one_line(tmp_path, trained, flags):
    write_pairs(tmp_path / "in.jsonl", 500)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    error = finish(spawn(*flags, cwd=tmp_path, preexec_fn=limit), 1).error
    assert "File too large" in error and "out" in error
    assert not list(tmp_path.glob("out/*")) and not list(tmp_path.glob(".partial*"))


@pytest.mark.slow
def test_a_hang_up_leaves_no_partial_file(tmp_path):
    flags = ["--mode=prepare", "--data_path=-", "--output=out"]
    process = spawn(*flags, cwd=tmp_path, stdin=subprocess.PIPE)
    while not any(map(files.is_partial, tmp_path.iterdir())):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGHUP)
    finish(process, 128 + signal.SIGHUP)
    assert not list(tmp_path.iterdir())
