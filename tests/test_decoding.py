"""--mode=decode, --mode=export and the Python interface, on the stored run."""

import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline import synthetic
from data_pipeline.batching import Batch
from data_pipeline.codec import Role
from data_pipeline.corpus import Corpus
from data_pipeline.documents import Document
from pgn_keras import Summarizer, UserError
from pgn_keras.decoding.export import export
from pgn_keras.decoding.results import decode_documents
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.explanation import Explainer
from pgn_keras.storage.runs import Run
from tests import small_models
from tests.commands import STORED, STORED_RUN, contents, latest, read_lines, write_lines

ARTICLE = "{} visited the famous hotel in {} on Sunday. Local markets were quiet, traders said."
EXPECTED = read_lines(STORED / "expected.jsonl")
FIELDS = ("summary", "tokens", "mean_log_prob", "truncated", "spans", "joined", "cut_short")


@pytest.fixture(scope="module")
def summarizer():
    return Summarizer.load(STORED_RUN)


def test_the_stored_run_gives_its_stored_output(summarizer):
    results = summarizer.summarize([record["article"] for record in EXPECTED])
    for result, record in zip(results, EXPECTED, strict=True):
        assert (result.summary, result.tokens) == (record["summary"], record["tokens"])
        assert result.mean_log_prob == pytest.approx(record["mean_log_prob"], abs=1e-5)


def test_the_stored_run_trains_on_from_the_stored_corpus(cli, trained, eager):
    step = latest(trained).progress.step
    cli("--mode=train", f"--data_path={STORED / 'corpus'}", f"--max_steps={step + 1}")
    assert latest(trained).progress.step == step + 1
    assert [d.article for d in Corpus.open(STORED / "corpus").documents()] == [
        r["article"] for r in EXPECTED
    ]


@pytest.mark.parametrize(
    "names",
    [("Ronald McDonald", "iPark"), ("Иван Петров", "Москва"), ("রহিম খান", "ঢাকা"), ("王 伟", "北京")],
)
def test_unseen_names_are_copied_as_the_article_spells_them(summarizer, names):
    (result,) = summarizer.summarize([ARTICLE.format(*names)])
    assert result.summary == "{} visits hotel in {}.".format(*names)


def test_a_summary_says_where_it_was_copied_from_and_whether_it_was_cut(summarizer, eager):
    article = ARTICLE.format("Ann Lee", "Rome")
    (whole,) = summarizer.summarize([article])
    assert [article[start:end] for start, end in whole.spans] == ["Ann Lee", "hotel in Rome"]
    assert (whole.joined, whole.cut_short) == ([], False)
    (cut,) = Summarizer.load(STORED_RUN, max_dec_steps=4).summarize([article])
    assert (cut.summary, cut.cut_short) == ("Ann Lee visits hotel", True)


def test_whole_sentences_needs_no_salience(eager):
    article = ARTICLE.format("Ann Lee", "Rome") + " About ten people work in the building."
    summarizer = Summarizer.load(STORED_RUN, whole_sentences=True, max_dec_steps=9)
    cut, short = summarizer.summarize([article, "Ferry halted."])
    assert (cut.summary, cut.cut_short) == ("Ann Lee visits hotel in Rome.", True)
    assert (short.summary, short.spans, short.cut_short) == ("Ferry halted.", [[0, 13]], False)


def test_summarizing_can_read_less_than_training_did(summarizer, eager):
    article = ARTICLE.format("Ann Lee", "Rome")
    (cut,) = Summarizer.load(STORED_RUN, decode_enc_steps=6).summarize([article])
    (whole,) = summarizer.summarize([article])
    assert (cut.truncated, "Rome" in cut.summary) == (True, False)
    assert (whole.truncated, "Rome" in whole.summary) == (False, True)


def test_the_python_interface_streams_and_says_what_was_cut(summarizer):
    endless = (ARTICLE.format(f"Ann Lee{n}", "Rome") for n in itertools.count())
    assert next(summarizer.summarize(endless)).summary == "Ann Lee0 visits hotel in Rome."
    long, empty = summarizer.summarize(
        [ARTICLE.format("Ann Lee", "Rome") + " Trains ran late." * 1700, ""]
    )
    assert long.truncated and long.summary.startswith("Ann Lee visits")
    assert (empty.id, empty.summary, empty.truncated) == ("1", "", False)
    with pytest.raises(TypeError):
        summarizer.summarize("one text")
    with pytest.raises(UserError, match="10 MB"):
        summarizer.summarize(["x" * 11_000_000])
    with pytest.raises(UserError, match="beam_width"):
        Summarizer.load(STORED_RUN, beam_width=2)


@pytest.mark.slow
def test_decode_writes_every_output_and_score_agrees_with_it(cli, trained):
    documents = list(synthetic.generate("test", 3))
    records = [{"id": d.id, "article": d.article, "summary": d.summary} for d in documents]
    records.append({"id": "odd", "article": "<script>alert(1)</script> [STOP]" + " More." * 50})
    records.insert(1, {"id": "none", "article": None, "summary": None})
    flags = [
        "--mode=decode",
        f"--data_path={write_lines('in.jsonl', records)}",
        "--output=out.jsonl",
    ]
    outcome = cli(*flags, "--report=report.html", "--batch_size=16")

    lines = read_lines("out.jsonl")
    assert [list(line) for line in lines] == [["id", *FIELDS, "alternatives"]] * 5
    assert [line["id"] for line in lines] == [record["id"] for record in records]
    for line, record in zip(lines[:4], records, strict=False):
        assert line["summary"] == (record["summary"] or "").replace("\n", " ")
    assert "no text: 1 (in.jsonl:2)" in outcome.err and "tokens (--max_enc_steps): 1" in outcome.err
    (folder,) = trained.glob("decode_*")
    added = {path.name for path in trained.iterdir()} - {path.name for path in STORED_RUN.iterdir()}
    assert added == {folder.name}
    assert sorted(path.name for path in (folder / "decoded").iterdir()) == [
        f"00000{n}_decoded.txt" for n in (0, 2, 3)
    ]
    assert (folder / "ROUGE_results.txt").read_text() == outcome.out
    assert 0 < float(re.search(r"Mean p_gen: (\d\.\d+)", outcome.err)[1]) < 1
    assert "lead-3" in outcome.out and "Novel" in outcome.out
    for reference, decoded in ((folder, folder), ("in.jsonl", "out.jsonl")):
        assert (
            cli("--mode=score", f"--reference={reference}", f"--decoded={decoded}").out.count(
                "100.00"
            )
            == 9
        )
    assert "<script>alert" not in Path("report.html").read_text()
    shown = json.loads(Path("attn_vis_data.json").read_text())
    assert (
        shown["article_lst"][np.argmax(shown["attn_dists"][0])].lower() == shown["decoded_lst"][0]
    )
    assert "--overwrite" in cli(*flags, fails=True).error


def test_piped_text_is_summarized_by_a_run_that_was_moved(cli, trained, monkeypatch, eager):
    shutil.move(trained, "elsewhere")
    piped = io.BufferedReader(io.BytesIO(ARTICLE.format("Ann Lee", "Rome").encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    outcome = cli("--mode=decode", "--log_root=.", "--exp_name=elsewhere", "--data_path=-")
    assert outcome.out == "Ann Lee visits hotel in Rome.\n"
    assert not list(Path("elsewhere").glob("decode_*"))


def test_a_decode_that_fails_midway_leaves_nothing(cli, trained, tmp_path, eager):
    write_lines("in.jsonl", EXPECTED[:2])
    Path("in.jsonl").write_text(Path("in.jsonl").read_text() + "{broken\n")
    Path("out").write_text("earlier results")
    before = contents(tmp_path)
    flags = [
        "--mode=decode",
        "--data_path=in.jsonl",
        "--output=out",
        "--overwrite",
        "--batch_size=1",
    ]
    assert "in.jsonl:3" in cli(*flags, fails=True).error
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_the_saved_model_needs_no_package_and_agrees_with_decode(cli, trained):
    articles = [r["article"].encode() for r in EXPECTED] * 3 + [
        b"",
        ARTICLE.format("Ren\xe9 Lee", "Rome").encode("latin-1"),
    ]
    Path("in.jsonl").write_bytes(b"".join(b'{"article": "%b"}\n' % article for article in articles))
    cli("--mode=decode", "--data_path=in.jsonl", "--output=out.jsonl")
    Path("served/7").mkdir(parents=True)
    assert cli("--mode=export", "--export_dir=served").out == "served/8\n"
    script = f"""
import json, sys, tensorflow as tf
serve, articles = tf.saved_model.load("served/8").signatures["serving_default"], {articles!r}
for batch in (articles, articles[-1:], []):
    result = serve(article=tf.constant(batch, tf.string))
    print(json.dumps([[t.decode() for t in result[k].numpy()] for k in ("summary", "tokens")]))
assert not {{"pgn_keras", "data_pipeline", "tensorflow_text"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = [[line[name] for line in read_lines("out.jsonl")] for name in ("summary", "tokens")]
    assert list(map(json.loads, done.stdout.splitlines())) == [
        expected,
        [e[-1:] for e in expected],
        [[], []],
    ]
    assert expected[0][-2:] == ["", "René Lee visits hotel in Rome."]
    stored = sum(
        np.prod(shape)
        for name, shape in tf.train.list_variables("served/8/variables/variables")
        if shape
    )
    assert stored == sum(
        a.size for name, a in latest(trained).arrays.items() if name.startswith("weights/")
    )


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"model": "leafnats"}, {"model": "presumm"}], ids=str)
def test_every_architecture_is_exported_and_explained(settings, request, tmp_path):
    if settings.get("model") == "presumm":
        settings = {**settings, "bert": request.getfixturevalue("tiny_bert")}
    model = small_models.build(min_dec_steps=3, decode_batch_size=2, attend_first=False, **settings)
    graph, texts = TextSummarizer(model, model.config), ["The Zed cat sat on the mat. " * 9, ""]
    results = list(decode_documents(graph, [Document("a", text, None, "") for text in texts]))
    signatures = tf.saved_model.load(str(export(model, tmp_path))).signatures
    for name in ("serving_default", "without_xla"):
        summaries = signatures[name](article=tf.constant(texts))["summary"].numpy()
        assert [s.decode() for s in summaries] == [result.summary.summary for result in results]

    searched = results[0].searched
    entry = Explainer(model).entry(results[0])
    assert (
        entry.article_words[:2] == ["The", "Zed"]
        and len(entry.article_words + entry.unread_words) == 72
    )
    assert entry.attention.shape == (len(entry.summary_words), len(entry.article_words))
    # Word by word, it is the attention of teacher forcing on the same summary.
    source, written = (
        tf.constant(ids[None]) for ids in (searched.source_ids, searched.summary_ids)
    )
    batch = Batch(source, tf.size(source)[None], written, tf.size(written)[None])
    forced = model(batch).trace.attention[0].numpy()
    read, wrote = (model.codec.roles(ids[0]).numpy() for ids in (source, written))
    first = slice(*np.flatnonzero(np.append(wrote, Role.WORD)[1:] == Role.WORD)[:1] + 1)
    expected = np.add.reduceat(
        forced[first].mean(0) * (read != Role.MARKER), np.flatnonzero(read == Role.WORD)
    )
    np.testing.assert_allclose(entry.attention[0], expected, atol=1e-5)


def test_the_saved_model_refuses_a_call_over_its_limits(summarizer):
    serve = summarizer._lease.graph.serve
    for articles in (["x" * 6_000_000] * 2, [""] * 4097):
        with pytest.raises(tf.errors.InvalidArgumentError, match="4,096 articles or 10 MB"):
            serve(tf.constant(articles))


def test_a_dropped_summarizer_is_reused_with_the_new_weights(trained, monkeypatch, eager):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    articles, run = [EXPECTED[0]["article"]], Run.open(trained)
    stream = Summarizer.load(trained, beam_size=2).stream(articles)
    graph = stream.gi_frame.f_locals["lease"].graph
    checkpoint = run.load_checkpoint()
    run.save_checkpoint(checkpoint.progress, ((n, 0 * a) for n, a in checkpoint.arrays.items()))
    beside = Summarizer.load(trained, beam_size=2)
    assert [result.summary for result in stream] == [EXPECTED[0]["summary"]]
    later = Summarizer.load(trained, beam_size=2)
    assert later._lease.graph is graph is not beside._lease.graph
    assert later.summarize(articles) == beside.summarize(articles)
    assert later.summarize(articles)[0].summary != EXPECTED[0]["summary"]
    assert os.environ["KERAS_BACKEND"] == "jax"
