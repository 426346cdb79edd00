import subprocess
import sys

import pytest

from flags.parsing import preset_names
from pgn_keras.api.commands import read_preset
from pgn_keras.cli.arguments import parse_command
from pgn_keras.models.interface import ParameterGroup
from pgn_keras.settings.config import Config
from pgn_keras.training.schedule import learning_rate
from tests.commands import ROOT, write_lines

ORIGINAL_FLAGS = """--mode=train --data_path=x --vocab_path=v --single_pass=0 --log_root=l
--exp_name=e --hidden_dim=256 --emb_dim=128 --batch_size=16 --max_enc_steps=400 --max_dec_steps=100
--beam_size=4 --min_dec_steps=35 --vocab_size=50000 --lr=0.15 --adagrad_init_acc=0.1
--rand_unif_init_mag=0.02 --trunc_norm_init_std=1e-4 --max_grad_norm=2.0 --pointer_gen=True
--coverage=1 --cov_loss_wt=1.0 --convert_to_coverage_model=0 --restore_best_model=0 --debug=0"""


def config_of(*flags):
    return Config.create(parse_command(["--mode=train", "--data_path=x", *flags]).settings)


def test_the_originals_25_flags_keep_their_names_and_defaults():
    config = config_of(*ORIGINAL_FLAGS.split(), "--optimizer=adagrad")
    assert config == Config(optimizer="adagrad", lr=0.15, batch_size=16, coverage=True)


def test_defaults_that_depend_on_other_flags():
    assert (config_of().learning_rate, config_of("--optimizer=adagrad").learning_rate) == (
        1e-4,
        0.15,
    )
    assert [config_of(f"--recon={r}").reconstruction_weight for r in ("idf", "sequence")] == [
        2,
        0.1,
    ]


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_valid_and_starts_without_coverage(name):
    config = Config.create(read_preset(name))
    assert not config.coverage
    assert config.coverage_from_step is None or 0 < config.coverage_from_step < config.max_steps


@pytest.mark.parametrize("name", preset_names())
def test_only_the_everyday_presets_depart_from_the_papers_summaries(name):
    config, everyday = Config.create(read_preset(name)), name in ("small", "cpu")
    assert (config.salience, config.keeps_sentences_whole) == (everyday, everyday)
    assert config.summary_style == ("extractive" if everyday else "abstractive")
    assert config.fit_to_data == everyday
    assert not everyday or config.search_source_limit >= 512


def test_named_files_are_summarized_by_the_ready_model_unless_a_run_is_named():
    command = parse_command(["a.txt", "--sentences=2", "-"])
    assert (command.options.mode, command.options.pretrained) == ("decode", "news")
    assert (command.inputs, command.settings) == (("a.txt", "-"), {"sentences": 2})
    assert parse_command(["--exp_name=mine", "a.txt"]).options.pretrained == ""


def test_explicit_flags_win_over_a_preset_wherever_they_stand():
    config = config_of("--batch_size=3", "--preset=see2017", "--nocoverage")
    assert (config.batch_size, config.optimizer, config.coverage_from_step) == (3, "adagrad", None)
    assert config_of("--preset=you2021_cnndm", "--optimizer=adagrad").learning_rate == 0.15


def test_an_explicit_source_limit_lifts_an_inherited_one_for_summarizing():
    stored = config_of("--max_enc_steps=200", "--decode_enc_steps=125")
    assert (stored.max_enc_steps, stored.search_source_limit) == (200, 125)
    assert stored.updated({"beam_size": 2}).search_source_limit == 125
    assert stored.updated({"max_enc_steps": 400}).search_source_limit == 400
    assert config_of("--decode_enc_steps=800").search_source_limit == 800


@pytest.mark.parametrize("step", [1, 9_999, 10_000, 20_001, 200_000])
def test_presumms_two_schedules_are_the_papers(step):
    config = config_of("--model=presumm")
    groups = {
        (0.2, 10_000): ParameterGroup([], config.learning_rate, config.warmup_steps),
        (0.002, 20_000): ParameterGroup([], config.bert_lr, config.bert_warmup_steps),
    }
    for (base, warmup), group in groups.items():
        assert learning_rate(config, group, step) == pytest.approx(
            base * min(step**-0.5, step * warmup**-1.5)
        )


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--hiden_dim=3"], "hidden_dim"),
        (["--hidden_dim=many"], "hidden_dim"),
        (["--hidden_dim=0"], "--hidden_dim"),
        (["--lr=nan"], "--lr"),
        (["--recon=tfidf"], "--recon"),
        (["--preset=../x"], "see2017"),
        (["--mode=fly"], "--mode"),
        (["--mode=export"], "--export_dir"),
        (["--mode=train", "--report=a.html"], "--report"),
        (["--data_path=a.bin", "b.bin"], "quote a glob"),
        (["--mode=decode"], "no run in"),
        (["--mode=train", "a.txt"], "unexpected argument"),
        (["missing.txt"], "missing.txt"),
        (["-", "-"], "only once"),
        (["--pretrained=sports", "a.txt"], "(news)"),
        (["--pretrained=news", "--exp_name=a", "a.txt"], "drop one"),
        (["--sentences=0", "a.txt"], "--sentences"),
        (["--mode=train", "--style=extractive"], "--salience"),
        (["--mode=train", "--data_path=synthetic", "--salience", "--model=leafnats"], "--salience"),
    ],
)
def test_a_mistake_gets_one_line(cli, flags, named):
    outcome = cli(*flags, fails=True)
    assert named in outcome.error and not outcome.out


def test_help_errors_and_scoring_do_not_import_tensorflow(tmp_path):
    texts = write_lines(
        tmp_path / "a.jsonl", [{"id": "a", "summary": "The cat sat.", "article": "x"}]
    )
    script = f"""
import contextlib, sys
from run_summarization import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert main(["--nonsense"]) == 1
assert main(["--mode=score", "--reference={texts}", "--decoded={texts}"]) == 0
assert "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--max_enc_steps" in done.stdout and "100.00" in done.stdout
