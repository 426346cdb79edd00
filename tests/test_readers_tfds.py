"""TensorFlow Datasets' real builders, on small local files."""

import gzip
import json
import socket
import sys

import pytest

from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, fingerprint
from data_pipeline.readers.tfds import _builder, _columns
from tests.test_readers import STORY, as_tar, pairs, read, story_name, write


@pytest.fixture
def manual(tmp_path, monkeypatch):
    """The folder for files fetched by hand. Any use of Python's sockets fails the test."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in tests")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    yield tmp_path / "downloads" / "manual"
    assert not attempts


def write_cnn_dailymail(manual):
    for archive, folder, splits in [
        ("cnn_stories.tgz", "cnn", ["train", "val"]),
        ("dailymail_stories.tgz", "dailymail", ["test"]),
    ]:
        stories = {
            f"{folder}/stories/{story_name(f'http://x/{s}')}": f"{s} {STORY}" for s in splits
        }
        write(manual, archive, gzip.compress(as_tar(stories)))
        for split in splits:
            write(manual, f"all_{split}.txt", f"http://x/{split}\n")


def test_cnn_dailymail(manual, monkeypatch, capsys):
    from tensorflow_datasets.core.download import DownloadManager

    # Our small files cannot have the checksums of the real ones.
    monkeypatch.setattr(DownloadManager, "_register_or_validate_checksums", lambda *_, **__: None)
    write_cnn_dailymail(manual)
    assert pairs("tfds:cnn_dailymail") == [("train First line. Second line.", "One.\nTwo.")]
    (document,) = read("tfds:cnn_dailymail", split="test")
    assert f"{document.id}.story" == story_name("http://x/test")
    assert capsys.readouterr().out == ""


def test_an_error_page_in_place_of_an_archive(manual):
    write_cnn_dailymail(manual)
    write(manual, "cnn_stories.tgz", "<html>Quota exceeded</html>")
    with pytest.raises(UserError, match=r"cnn_stories\.tgz \(https.* by hand into") as caught:
        read("tfds:cnn_dailymail")
    assert str(manual) in str(caught.value) and "\n" not in str(caught.value)


def test_newsroom(manual, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"by hand .* dev\.jsonl"):
        read("tfds:newsroom")
    rest = dict.fromkeys(["title", "url", "date", "density_bin", "coverage_bin"], "")
    rest |= {"compression_bin": "", "density": 1.0, "coverage": 1.0, "compression": 1.0}
    for split in ("train", "dev", "test"):
        records = [{"text": text, "summary": "é", **rest} for text in (split, "")]
        write(manual, f"{split}.jsonl", "\n".join(map(json.dumps, records)))

    expected = pairs("tfds:newsroom:validation")
    assert sorted(expected) == [("", "é"), ("dev", "é")]
    assert pairs("tfds:newsroom:validation[:1]") == expected[:1]
    assert fingerprint("tfds:newsroom") == fingerprint("tfds:newsroom:train")
    assert fingerprint("tfds:newsroom") != fingerprint("tfds:newsroom:test")
    with pytest.raises(UserError, match="no split 'dev'"):
        read("tfds:newsroom:dev")

    # A data folder can name a module for TFDS to import.
    monkeypatch.syspath_prepend(write(tmp_path, "code/named_by_data.py", "").parent)
    features = next(tmp_path.glob("newsroom/*/features.json"))
    features.write_text(json.dumps({"pythonClassName": "named_by_data.Feature", "text": {}}))
    assert pairs("tfds:newsroom:validation") == expected
    assert "named_by_data" not in sys.modules


def test_a_builder_says_which_columns_to_take(manual, monkeypatch):
    import tensorflow_datasets as tfds

    def download(*_, **__):
        raise AssertionError("would download")

    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", download)
    for name, columns in {
        "reddit": ("content", "summary"),
        "reddit_tifu/short": ("documents", "title"),
        "scientific_papers/pubmed": ("article", "abstract"),
    }.items():
        assert _columns(_builder(name), name, ReadOptions())[:2] == columns
    assert _builder("scientific_papers/pubmed").builder_config.name == "pubmed"
    for name, options, message in [
        ("reddit", {"summary_column": "gist"}, "no column 'gist'"),
        ("mnist", {}, "'image' is not text"),
        ("scientific_papers/other", {}, "pubmed"),
        ("reddit", {}, "would download"),
    ]:
        with pytest.raises(UserError, match=message):
            read(f"tfds:{name}", **options)


@pytest.mark.parametrize("name", ["no_such_corpus", "newsroom/data_dir=x", "../x", ""])
def test_only_installed_builders_are_used(manual, name):
    with pytest.raises(UserError, match="TensorFlow Datasets has no"):
        read(f"tfds:{name}")
