"""--mode=experiment: its tables, its measures, and a whole one."""

import csv
import functools
import multiprocessing
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from data_pipeline.errors import UserError
from flags.table_files import TABLES
from pgn_keras.cli.arguments import parse_command
from pgn_keras.experiments.comparison import RowScores, format_comparison
from pgn_keras.experiments.measures import measure
from pgn_keras.experiments.processes import call_each
from pgn_keras.experiments.uncertainty import estimate
from pgn_keras.training.tensorboard import Board, read_scalars
from tests.commands import TINY, contents, latest, read_lines, write_pairs


def rows_of(tmp_path, text, *flags):
    (tmp_path / "t.toml").write_text(text)
    return parse_command(["--mode=experiment", f"--table={tmp_path / 't.toml'}", *flags]).rows


@pytest.mark.parametrize("path", sorted(TABLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_rows_of_a_built_in_table_are_valid_and_all_differ(path):
    rows = parse_command(["--mode=experiment", f"--table={path.stem}"]).rows
    assert len({str(sorted(row.settings.items())) for row in rows}) == len(rows) > 1


def test_a_row_wins_over_the_command_line_and_that_over_the_table(tmp_path):
    table = """flags = "--preset=demo --beam_size=1 --dropout=0.1 --seed=5"
    rows.a = { seeds = [1, 2] }
    rows.b = { flags = "--beam_size=3 --preset=see2017" }"""
    a, b = rows_of(tmp_path, table, "--beam_size=2")
    assert (a.seeds, a.baseline, b.seeds, b.baseline) == ((1, 2), "", (5,), "a")
    assert [a.settings[name] for name in ("beam_size", "dropout", "hidden_dim")] == [2, 0.1, 48]
    assert (b.settings["beam_size"], b.settings["optimizer"]) == (3, "adagrad")


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ("rows = [", "t.toml"),
        pytest.param("rows = " + "[" * 5000, "t.toml", id="deep"),
        pytest.param(f'rows.a.flags = "--{"x" * 5000}"', "too long", id="long"),
        ("", "no \\[rows"),
        ("rows.a = 1", "row a is not"),
        ('rows."../a" = {}', "row name"),
        ("rows.a = { seed = 1 }", "'seed'"),
        ("rows.a = { seeds = [1, 1] }", "distinct"),
        ("rows.a = { seeds = [-1] }", "row a .* --seed"),
        ('rows.a = { baseline = "b" }', "'b', is not a row"),
        ('rows.a = { flags = "--data_path=x" }', "--data_path belongs on the command line"),
        ('rows.a = {}\nrows.b = { flags = "--multi_hop --nopointer_gen" }', "row b .* --multi_hop"),
    ],
)
def test_a_faulty_table_is_refused_before_anything_runs(tmp_path, table, named):
    with pytest.raises(UserError, match=named):
        rows_of(tmp_path, table)


def test_rare_words_are_those_that_few_references_hold():
    first, second = measure(["the ada bo !", "the cy ."], ["the ada a b c a b c", "ada"])
    assert first[3:] == (8, 1, 6, 1, 2)
    assert second == (0, 0, 0, 1, 0, 0, 0, 1)


def table_lines(*rows):
    return [" ".join(line.split()) for line in format_comparison(rows).splitlines()]


def run_scoring(score, recalled=3):
    return np.tile([score, score, score, 10, 1, 8, recalled, 4], (20, 1)).astype(float)


def test_rows_are_compared_on_the_seeds_that_they_share_and_one_seed_gets_no_interval():
    lines = table_lines(
        RowScores("base", "", {1: run_scoring(10), 2: run_scoring(30)}, [1.0, 2.0]),
        RowScores("other", "base", {1: run_scoring(15, recalled=2)}),
        RowScores("apart", "base", {3: run_scoring(40)}),
        RowScores("unfinished", "base", {}),
    )
    assert lines[1].startswith("base 20.00 [") and lines[1].endswith("75.00] 10.00 30.00")
    assert lines[2] == "other 15.00 15.00 15.00 50.00"
    assert [line for line in lines if line.endswith(" base")] == [
        "other +5.00 +5.00 +5.00 -25.00 base"
    ]
    assert "base 10.0 12.5% 1.5" in lines
    assert not any("unfinished" in line for line in lines)


def test_a_gain_on_every_example_is_not_significant_if_seeds_differ_by_more():
    def gain_line(*gains):
        base = {seed: run_scoring(10 * seed) for seed in range(3)}
        other = {seed: run_scoring(10 * seed + gain) for seed, gain in enumerate(gains)}
        lines = table_lines(RowScores("base", "", base), RowScores("other", "base", other))
        return next(line for line in lines if line.endswith(" base"))

    assert re.match(r"other \+1.00 \[-3.\d\d, \+5.\d\d\] p = 0.42", gain_line(0, 0, 3))
    assert gain_line(0, 0, 3).endswith("+0.00 +0.00 +3.00 base")
    assert gain_line(1, 1, 1).startswith("other +1.00 [+1.00, +1.00] p < 0.001")


def test_with_like_examples_the_estimate_is_students_t():
    [found] = estimate(np.tile(np.array([1.0, 2.0, 3.0])[:, None, None], (1, 50, 1)))
    # For 2 degrees of freedom, the 97.5th percentile is 4.303 and p = 1 - t / sqrt(2 + t^2).
    assert found.high - 2 == 2 - found.low == pytest.approx(4.303 / 3**0.5, rel=0.02)
    assert found.p_value == pytest.approx(1 - (12 / 14) ** 0.5, abs=0.003)


@pytest.mark.parametrize("deviations", [(1, 0.1, 0.1), (0, 5, 0.1), (0.3, 3, 5)], ids=str)
def test_equal_systems_are_seldom_told_apart(deviations):
    """Each of the measures is an experiment, with noise by seed, by example and by both."""
    rng, shapes = np.random.default_rng(0), [(3, 1, 100), (1, 60, 100), (3, 60, 100)]
    noise = sum(rng.normal(0, *pair) for pair in zip(deviations, shapes, strict=True))
    estimates = estimate(noise)
    assert sum(e.p_value < 0.05 for e in estimates) <= 10
    assert all((e.p_value < 0.05) != (e.low <= 0 <= e.high) for e in estimates)
    assert sum(e.low > 0 for e in estimate(noise + 4)) >= 85


def test_curves_are_read_from_a_log_that_was_cut_off(tmp_path):
    board = Board(tmp_path)
    for step, value in [(1, 5.0), (2, 4.0), (2, 3.0), (3, 2.0)]:
        board.scalars("train", {"loss": value}, step)
    [log] = tmp_path.iterdir()
    log.write_bytes(log.read_bytes()[:-3])
    assert read_scalars(tmp_path) == {"train/loss": {1: 5.0, 2: 3.0}}


@pytest.mark.slow
def test_a_failed_call_is_reported_and_those_under_way_are_ended_on_closing(tmp_path):
    calls = {
        tmp_path / "fails": functools.partial(os.stat, tmp_path / "absent"),
        tmp_path / "lasts": functools.partial(time.sleep, 3600),
    }
    endings = call_each(calls, 2)
    assert next(endings) == (tmp_path / "fails", 1)
    assert "absent" in (tmp_path / "fails").read_text().splitlines()[-1]
    (lasting,) = multiprocessing.active_children()
    endings.close()
    assert lasting.exitcode in (-signal.SIGTERM, 128 + signal.SIGTERM)


@pytest.mark.slow
def test_a_table_is_run_resumed_and_kept_from_mixing_settings(cli):
    Path("t.toml").write_text('rows.plain = {}\nrows.idf = { flags = "--recon=idf" }')
    write_pairs("train.jsonl", 20), write_pairs("val.jsonl", 4, 20), write_pairs("t.jsonl", 3, 30)
    data = ["--data_path=train.jsonl", "--eval_data_path=val.jsonl", "--test_data_path=t.jsonl"]
    command = ["--mode=experiment", "--table=t.toml", *data, *TINY, "--rouge_examples=0"]
    command += ["--max_steps=3", "--seed=7", "--jobs=2"]
    first = cli(*command)
    assert "on 3 examples" in first.out and "lead-3" in first.out and "Gain of" in first.out
    assert Path("runs/default/results.txt").read_text() == first.out
    assert latest("runs/default/idf-7").progress.step == 3
    [scores] = Path("runs/default/idf-7").glob("scores-*")
    mean = np.mean([record["rouge1"] for record in read_lines(scores)])
    assert any(line.split()[:2] == ["idf", f"{mean:.2f}"] for line in first.out.splitlines())
    with Path("runs/default/curves.csv").open() as file:
        assert {r["row"] for r in csv.DictReader(file) if r["tag"] == "train/recon_loss"} == {"idf"}

    before, again = contents("runs"), cli(*command)
    assert again.out == first.out and "0 of the 2 runs" in again.err
    assert "plain-7 was made with --lr=0.01" in cli(*command, "--lr=0.02", fails=True).error
    assert "other training data" in cli(*command, "--max_examples=9", fails=True).error
    assert "no experiment" in cli(*command, "--exp_name=default/idf-7", fails=True).error
    assert contents("runs") == before
