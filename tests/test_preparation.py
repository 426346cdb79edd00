"""--mode=prepare, and the batches that come from what it writes."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline import batching, preparation
from data_pipeline.batching import Batcher
from data_pipeline.codec import WordCodec
from data_pipeline.corpus import Corpus
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.vocabulary import Vocabulary
from tests.commands import contents, write_bin, write_lines, write_pairs

PREPARE = ["--mode=prepare", "--output=out"]


def test_empty_records_are_skipped_counted_and_located(cli):
    records = [
        {"article": "The Cat (a pet) sat.", "summary": "Cat sat"},
        {"article": None, "summary": "x"},
        {"article": "x", "summary": " "},
    ]
    outcome = cli(*PREPARE, f"--data_path={write_lines('a.jsonl', records)}")
    assert "2 (a.jsonl:2, a.jsonl:3)" in outcome.err
    corpus = Corpus.open(Path("out"))
    assert list(corpus.features("article", "summary")) == [
        (b"the cat -lrb- a pet -rrb- sat .", b"cat sat .")
    ]
    assert corpus.vocabulary(7).counts == {"cat": "2", "sat": "2", ".": "2"}
    assert next(corpus.documents()).article == records[0]["article"]


@pytest.mark.parametrize("text", ["রহিম ঢাকা গেল ।", "иван уехал .", "王伟 去了 北京 。"])
def test_other_scripts_survive_preparation(cli, text):
    cli(*PREPARE, f"--data_path={write_lines('a.jsonl', [{'article': text, 'summary': text}])}")
    corpus = Corpus.open(Path("out"))
    assert list(corpus.features("article", "summary")) == [(text.encode(), text.encode())]
    assert corpus.vocabulary(0).counts == dict.fromkeys(text.split(), "2")


def test_reserved_words_in_an_article_stay_out_of_the_vocabulary(cli):
    cli(*PREPARE, f"--data_path={write_bin('a.bin', [('[STOP] <s> b [UNK]', '<s> b </s>')])}")
    assert Corpus.open(Path("out")).vocabulary(0).counts == {"b": "2"}


def test_a_vocabulary_that_does_not_fit_is_warned_of(cli):
    Path("vocab").write_text("rot 2\ncat 1\n")
    outcome = cli(*PREPARE, f"--data_path={write_pairs('a.jsonl')}", "--vocab_path=vocab")
    assert "Does it fit this corpus?" in outcome.err


def test_bad_input_leaves_nothing_and_replaces_nothing(cli, tmp_path):
    whole = Path(write_bin("a.bin", [("a b", "<s> a </s>")] * 3)).read_bytes()
    Path("cut.bin").write_bytes(whole[:-5])
    write_lines("blank.jsonl", [{"article": "", "summary": ""}])
    cli(*PREPARE, "--data_path=a.bin")
    before = contents(tmp_path)
    assert "--overwrite" in cli(*PREPARE, "--data_path=a.bin", fails=True).error
    for name in ("cut.bin", "blank.jsonl", "absent.bin"):
        assert name in cli(*PREPARE, f"--data_path={name}", "--overwrite", fails=True).error
    assert (
        "choose another"
        in cli(*PREPARE, "--data_path=a.bin", "--output=.", "--overwrite", fails=True).error
    )
    assert contents(tmp_path) == before
    cli(*PREPARE, "--data_path=a.bin", "--max_examples=2", "--overwrite")
    assert Corpus.open(Path("out")).examples == 2


def test_damaged_or_newer_prepared_data_is_refused(cli):
    cli(*PREPARE, f"--data_path={write_pairs('a.jsonl')}")
    shard, manifest = Path("out/shard-00000.tfrecord"), Path("out/corpus.json")
    whole = shard.read_bytes()
    shard.write_bytes(whole[:40] + b"\xff" + whole[41:])
    with pytest.raises(UserError, match="damaged"):
        list(Corpus.open(Path("out")).documents())
    shard.write_bytes(whole[:40])
    with pytest.raises(UserError, match="size changed"):
        Corpus.open(Path("out"))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    assert "upgrade" in cli("--mode=train", "--data_path=out", fails=True).error


@pytest.fixture
def stream(tmp_path, monkeypatch):
    """Batches of 103 examples, each known by its one summary word, as lists of those words."""
    monkeypatch.setattr(preparation, "SHARD_EXAMPLES", 30)
    monkeypatch.setattr(batching, "_WINDOW_EXAMPLES", 40)
    documents = [
        Document(str(i), "a " * (1 + 7 * i % 300), f"w{i} " * (1 + i % 9), "", True)
        for i in range(103)
    ]
    corpus = preparation.prepare(documents, tmp_path, "test", 0)
    batcher = Batcher(WordCodec(corpus.vocabulary(0)), 300, 10)

    def take(count, seed=0, position=0):
        return list(
            itertools.islice(
                batcher.training_batches(corpus, 4, 6, seed, position).as_numpy_iterator(), count
            )
        )

    return take


def names(batches):
    return [batch.target_ids[batch.target_lengths > 0, 0].tolist() for batch, _ in batches]


def test_every_epoch_has_every_example_once_in_a_new_order(stream):
    batches = stream(52)
    first, second = ([*itertools.chain(*names(epoch))] for epoch in (batches[:26], batches[26:]))
    assert len(set(first)) == len(first) == 103
    assert sorted(first) == sorted(second) and first != second
    assert names(stream(5)) == names(batches[:5]) != names(stream(5, seed=1))


def test_batches_are_bucketed_by_length_into_few_shapes(stream):
    batches = [batch for batch, _ in stream(26)]
    assert {batch.source_ids.shape for batch in batches} == {(6, 150), (6, 300)}
    assert all(batch.source_lengths.max() <= batch.source_ids.shape[1] for batch in batches)
    assert np.mean([np.ptp(batch.target_lengths[:3]) for batch in batches]) < 2.5  # Unsorted: 4.4.


@pytest.mark.parametrize(("short", "widths"), [(2, {400}), (10, {200, 400}), (20, {200})])
def test_a_narrow_shape_is_used_only_where_many_articles_fit_it(short, widths):
    batcher = Batcher(WordCodec(Vocabulary({"a": "1"})), 400, 10)
    articles = ["a " * (50 if index < short else 300) for index in range(20)]
    examples = batcher.encode(tf.constant(articles), tf.constant(["a"] * 20))
    pairs = batcher.by_length(examples).numpy().reshape(-1, 2)
    assert {batcher.take(examples, pair, 2).source_ids.shape[1] for pair in pairs} == widths


@pytest.mark.parametrize("done", [1, 10, 13, 25, 26, 37])
def test_a_position_resumes_the_same_stream(stream, done):
    whole = stream(60)
    assert names(stream(60 - done, position=int(whole[done - 1][1]))) == names(whole[done:])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_output_and_leaves_nothing(cli, monkeypatch):
    monkeypatch.setattr("data_pipeline.corpus.shard_name", lambda _: "/dev/full")
    error = cli("--mode=prepare", "--data_path=synthetic", "--output=data", fails=True).error
    assert error.endswith(f"{Path.cwd() / 'data'}: No space left on device")
    assert not any(Path().iterdir())
