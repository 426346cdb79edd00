"""The model that comes with the package, in both styles and through every interface."""

import dataclasses
import io
import itertools
import re
import shutil
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from data_pipeline.readers import read_documents
from pgn_keras import Summarizer
from pgn_keras.api.commands import read_preset
from pgn_keras.decoding import abstraction
from pgn_keras.settings.command import DataSettings
from pgn_keras.settings.config import STYLES, Config
from pgn_keras.storage import ready_models
from pgn_keras.storage.runs import Run
from tests.commands import ROOT, STORED_RUN, contents, latest, read_lines, write_lines

NEWS = ready_models.locate("news")
ARTICLE = (ROOT / "docs" / "article.txt").read_text()
SHORT = [
    "The ferry stopped on Monday.",
    "Ferry halted.",
    "Ferry halted",
    "The ferry is out of service for approx. two weeks. It's No.4 & runs C++.",
    "The ferry&#8217;s crew “won’t sail”.",
    "Ferry news\nThe ferry stopped.",
    "Паром «Нева» остановился. Все целы.",
    "渡轮 停航。乘客 平安。",
    "",
]


def flat(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def summarizers():
    return {style: Summarizer.pretrained(style=style, decode_batch_size=1) for style in STYLES}


def test_it_is_small_follows_its_recipe_and_keeps_nothing_of_its_articles():
    run = Run.open(NEWS)
    assert sum(map(len, contents(NEWS).values())) <= 15_000_000
    assert run.config == Config.create(read_preset("cpu") | {"fit_to_data": False})
    assert latest(NEWS).progress.step == run.config.max_steps
    assert all(name.startswith("weights/") for name in latest(NEWS).arrays)
    assert (run.data, run.corpus.digest, len(run.corpus.article_hashes)) == (DataSettings(), "", 0)


def test_installing_a_run_strips_it_and_keeps_its_weights(tmp_path):
    for _ in range(2):  # The second replaces the first.
        ready_models.install(str(STORED_RUN), "toy", tmp_path)
    weights = {n: a for n, a in latest(STORED_RUN).arrays.items() if n.startswith("weights/")}
    kept = latest(tmp_path / "toy").arrays
    assert kept.keys() == weights.keys() and all((kept[n] == weights[n]).all() for n in kept)
    assert not len(Run.open(tmp_path / "toy").corpus.article_hashes)


@pytest.mark.slow
def test_the_readme_shows_its_real_output(summarizers):
    (result,) = summarizers["extractive"].summarize([ARTICLE])
    assert result.summary in flat((ROOT / "README.md").read_text())
    assert (
        result.summary.startswith("The only ferry")
        and "approx. two weeks after e" in result.summary
    )


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_text_no_longer_than_a_summary_comes_back_as_it_is(summarizers, style):
    results = summarizers[style].summarize([*SHORT, "It stopped after a\nfault was found."])
    assert [result.summary for result in results] == [*SHORT, "It stopped after a fault was found."]
    assert results[0].spans == [[0, 28]] and not any(result.cut_short for result in results)


def test_an_endless_stream_is_summarized_in_order(summarizers):
    endless = (f"Ferry {number} halted." for number in itertools.count())
    results = itertools.islice(summarizers["extractive"].summarize(endless), 20)
    assert [result.summary for result in results] == [f"Ferry {n} halted." for n in range(20)]


@pytest.mark.slow
def test_the_abstractive_style_writes_whole_sentences_and_traces_them(summarizers):
    (result,) = summarizers["abstractive"].summarize([ARTICLE])
    assert re.search(r'[a-z]\."?$', result.summary) and result.summary.count('"') % 2 == 0
    assert (
        "ferry" in result.summary
        and "Holt" not in result.summary
        and "ELLERY" not in result.summary
    )
    assert result.spans and not result.cut_short and result.mean_log_prob < 0
    for start, end in result.spans:
        assert flat(ARTICLE[start:end]).lower() in result.summary.lower()


@pytest.mark.slow
def test_no_raw_story_is_left_unfinished_or_garbled(summarizers, unpacked):
    stories = itertools.islice(read_documents(str(unpacked("stories"))), 0, None, 2)
    for result in summarizers["abstractive"].summarize([d.article for d in stories if d.article]):
        words = result.tokens.split()
        assert [word for word in words if word not in ("'", "''", "-rrb-")][-1] in ".?!"
        assert words.count("``") == words.count("''") and len(result.spans) < 12


@pytest.mark.slow
def test_a_search_that_strays_gives_way_to_the_plan(summarizers, monkeypatch, eager):
    monkeypatch.setattr(abstraction, "LOST", -1.0)
    lost = Summarizer.pretrained(style="abstractive", max_enc_steps=256, beam_size=1, sentences=1)
    (result,), (plan,) = (s.summarize([ARTICLE]) for s in (lost, summarizers["extractive"]))
    assert (result.spans, result.mean_log_prob) == (plan.spans[:1], 0)


def test_a_caption_does_not_run_into_the_next_sentence(summarizers):
    lead, _, rest = ARTICLE.partition(" -- ")[2].partition("\n\n")
    lead, rest = flat(lead), flat(rest)
    for caption in (
        "Workers inspect the damaged vessel in dry dock on Monday",
        "Stranded: Passengers wait on the quay Scroll down for video",
    ):
        (result,) = summarizers["extractive"].summarize([f"{caption} {lead} {rest}"])
        assert result.summary.startswith(lead)


SENTENCES = [
    *re.split(r"(?<=[a-z]\.)\s+(?=[A-Z\"])", ARTICLE),
    *["But it sank.", "Scroll down for video", "👩‍🚀 é́", '"', "(", " . ", "\r\n", "\0", "x" * 99],
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(SENTENCES), max_size=40).map(" ".join))
def test_an_extractive_summary_is_the_texts_own_characters_in_order(summarizers, text):
    (result,) = summarizers["extractive"].summarize([text])
    edges = [edge for span in result.spans for edge in span]
    assert edges == sorted(edges) and bool(edges) == bool(text.strip(" \r\n\0"))
    pieces = [re.escape(flat(text[start:end])) for start, end in result.spans]
    assert re.fullmatch(r"(?: ?[.…])? ".join(pieces) + r"(?: ?[.…])?", flat(result.summary))


def test_a_summary_does_not_open_on_a_pronoun_or_a_but(summarizers):
    body = ARTICLE.partition(" -- ")[2]
    texts = [body.replace("The only ferry", opening) for opening in ("It", "But the only ferry")]
    for result in summarizers["extractive"].summarize(texts):
        assert not result.summary.startswith(("It ", "But "))


@pytest.mark.slow
def test_the_length_can_be_set(eager):
    def summary(**length):
        return Summarizer.pretrained(max_enc_steps=256, **length).summarize([ARTICLE])[0]

    assert [len(summary(sentences=count).spans) for count in (1, 5)] == [1, 5]
    assert 85 < len(summary(max_words=100).summary.split()) <= 100
    broken = summary(max_words=3)
    assert len(broken.summary.split()) <= 3 and broken.summary.endswith("…") and broken.cut_short


def test_text_without_sentences_is_broken_off_and_says_so(summarizers):
    (result,) = summarizers["extractive"].summarize(["ferry harbour " * 2000])
    assert result.truncated and result.cut_short and 0 < len(result.summary.split()) < 100


@pytest.mark.slow
def test_the_command_summarizes_files_tables_and_standard_input(cli, summarizers, monkeypatch):
    typed = "\n\n  " + ARTICLE.replace("\n\n", "  \n\n    ")
    Path("a").mkdir()
    Path("a/x.txt").write_text(typed)
    Path("x.txt").write_text(SHORT[0])
    Path("t.csv").write_text(f"id,text\nfirst,{SHORT[1]}\n")
    piped = io.BufferedReader(io.BytesIO(SHORT[2].encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    before = contents(NEWS)
    outcome = cli("a/x.txt", "x.txt", "t.csv", "-", "--output=out.jsonl", "--report=report.html")
    lines = read_lines("out.jsonl")
    assert [line["id"] for line in lines] == ["a/x.txt", "x.txt", "first", "stdin"]
    assert [line["summary"] for line in lines[1:]] == SHORT[:3]
    (expected,) = summarizers["extractive"].summarize([typed])
    assert (lines[0]["summary"], lines[0]["spans"]) == (expected.summary, expected.spans)
    report = Path("report.html").read_text()
    assert "<mark>The only ferry" in report and "data-attended" in report and "p_gen" in outcome.err
    assert contents(NEWS) == before
    assert sorted(p.name for p in Path().iterdir()) == [
        "a",
        "attn_vis_data.json",
        "out.jsonl",
        "report.html",
        "t.csv",
        "x.txt",
    ]


def test_a_pretrained_run_is_only_read(cli, tmp_path, eager):
    run = Path(shutil.copytree(STORED_RUN, tmp_path / "theirs"))
    write_lines("in.jsonl", [{"article": "Ann Lee sold the last hotel.", "summary": "Ann sells."}])
    before = sorted(run.rglob("*"))
    flags = ["--pretrained=theirs", "--data_path=in.jsonl"]
    assert "lead-3" in cli("--mode=decode", *flags, "--report=report.html").out
    assert "loss" in cli("--mode=eval", *flags).out
    assert sorted(run.rglob("*")) == before


@pytest.mark.slow
def test_the_saved_model_serves_both_styles_as_python_does(cli, summarizers):
    cli("--mode=export", "--pretrained=news", "--export_dir=served", "--decode_batch_size=1")
    signatures, texts = tf.saved_model.load("served/1").signatures, [ARTICLE, SHORT[4], ""]
    names = {"serving_default": "extractive", "without_xla": "extractive", **{s: s for s in STYLES}}
    for name, style in names.items():
        served = {
            k: v.numpy().tolist() for k, v in signatures[name](article=tf.constant(texts)).items()
        }
        for row, result in enumerate(summarizers[style].summarize(texts)):
            assert dataclasses.asdict(result) == {
                "id": str(row),
                "summary": served["summary"][row].decode(),
                "tokens": served["tokens"][row].decode(),
                "mean_log_prob": pytest.approx(served["mean_log_prob"][row], abs=1e-5),
                "truncated": served["truncated"][row],
                "spans": [span for span in served["spans"][row] if span[0] >= 0],
                "joined": [text.decode() for text in served["joined"][row] if text],
                "cut_short": served["cut_short"][row],
                "alternatives": served["alternatives"][row],
            }
        assert signatures[name](article=tf.constant([], tf.string))["summary"].shape == [0]
    records = tf.data.TFRecordDataset("served/1/assets.extra/tf_serving_warmup_requests")
    warmed = set()
    for record in records.as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        warmed.add(name := request.model_spec.signature_name)
        assert (
            signatures[name](article=tf.constant(tf.make_ndarray(request.inputs["article"])))[
                "summary"
            ][0]
            != ""
        )
    assert warmed == names.keys() - {"without_xla"}
