"""Which files a data path stands for, and their fingerprint."""

import gzip
import os
import shutil

import pytest

from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, fingerprint, read_documents
from data_pipeline.synthetic import generate
from tests.test_readers import as_bin, as_jsonl, read, story_name, write


def corpus(folder, *names):
    """Files whose one article is their own name."""
    for name in names:
        contents = as_jsonl([(name, "")]).encode() if ".jsonl" in name else name.encode()
        write(folder, name, gzip.compress(contents) if name.endswith(".gz") else contents)
    return folder


def articles(path, **options):
    return [document.article for document in read(path, **options)]


@pytest.mark.parametrize("name", ["missing.csv", "*.csv", "", "x" * 300])
def test_missing_data_is_refused_at_the_call(tmp_path, name):
    corpus(tmp_path, "README.txt", "vocab")
    with pytest.raises(UserError, match=r"No file or folder matches|holds no"):
        read_documents(str(tmp_path / name))


def test_an_existing_path_wins_over_a_glob(tmp_path):
    corpus(tmp_path, "a[1].txt", "a1.txt", "b[2]/c.txt")
    assert articles(tmp_path / "a[1].txt") == ["a[1].txt"]
    assert articles(tmp_path / "b[2]") == ["b[2]/c.txt"]
    assert articles(tmp_path / "a*") == ["a1.txt", "a[1].txt"]


def test_a_folder_of_articles(tmp_path):
    names = ["a.TXT", "more/b.txt", "test-results.txt", "train-crash.txt"]
    corpus(tmp_path, *names, "README.txt", "._a.txt", ".git/c.txt", "__MACOSX/d.txt", "e.png")
    assert [(d.id, d.article) for d in read(tmp_path, split="train")] == [(n, n) for n in names]


@pytest.mark.parametrize("pattern", ["", "*"])
def test_stray_files_are_not_articles(tmp_path, pattern, caplog):
    corpus(tmp_path, "a.jsonl", "a.jsonl.gz", "b.jsonl.gz", "vocab", "notes.txt", "state.json")
    assert articles(tmp_path / pattern) == ["a.jsonl", "b.jsonl.gz"]
    assert "notes.txt" in caplog.text


def test_two_forms_of_a_corpus_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"mixes formats.*glob"):
        read(corpus(tmp_path, "a.tgz", "a/b.story"))


@pytest.mark.parametrize(
    "names",
    [
        ("train_0.jsonl", "val_0.jsonl", "test_0.jsonl"),
        ("news-Train.jsonl.gz", "news-dev.jsonl.gz", "news-test.jsonl.gz"),
        ("training/test.txt", "validation/a.txt", "test/a.txt"),
    ],
)
def test_splits_do_not_leak(tmp_path, names):
    corpus(tmp_path, *names)
    for split, name in zip(("train", "validation", "test"), names, strict=True):
        assert articles(tmp_path, split=split) == articles(tmp_path / "*", split=split) == [name]
    with pytest.raises(UserError, match=r"mixes splits.*glob"):
        read(tmp_path)


def test_test_data_beside_unlabelled_data_is_refused(tmp_path):
    with pytest.raises(UserError, match="none named for train"):
        read(corpus(tmp_path, "latest.jsonl", "test.jsonl"), split="train")


def test_files_of_one_split_are_read_whatever_the_split(tmp_path):
    assert len(read(corpus(tmp_path, "val_0.jsonl", "val_1.jsonl"), split="test")) == 2


def test_leafnats_splits(tmp_path):
    for split in ("train", "val", "test"):
        write(tmp_path, f"{split}.txt", f"<s> s </s><sec>{split}")
    assert articles(tmp_path, split="validation") == ["val"]


def test_sees_chunks_are_not_read_twice(tmp_path):
    for name in ("train.bin", "chunked/train_000.bin"):
        write(tmp_path, name, as_bin([("a", "b")]))
    assert articles(tmp_path) == articles(tmp_path / "chunked") == ["a"]


def test_synthetic():
    assert read("synthetic:test", split="train") == list(generate("test"))
    assert read("synthetic", split="validation") == list(generate("validation"))
    assert fingerprint("synthetic:test") != fingerprint("synthetic:validation")


def test_the_fingerprint_follows_contents_and_options_but_not_place(tmp_path):
    name = story_name("http://x/1")
    story = write(tmp_path, f"here/stories/{name}", "one")
    urls = write(tmp_path, "here/urls", "http://x/1")

    def digest(place="here", **options):
        options = ReadOptions(url_lists=str(tmp_path / place / "urls"), **options)
        return fingerprint(str(tmp_path / place / "stories"), options)

    seen = [digest(), digest(tokenized=True)]
    shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copy)
    assert digest("there") == seen[0]
    before = story.stat()
    story.write_text("two")
    os.utime(story, ns=(before.st_atime_ns, before.st_mtime_ns))
    seen.append(digest())
    urls.write_text("http://x/2")
    seen.append(digest())
    story.rename(story.with_name("other.story"))
    seen.append(digest())
    assert len(set(seen)) == len(seen)


def test_standard_input_has_no_fingerprint():
    with pytest.raises(UserError, match="only once"):
        fingerprint("-", ReadOptions())
