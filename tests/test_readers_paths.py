"""Which files a data path stands for, and their fingerprint."""

import gzip
import os
import shutil

import pyarrow
import pytest

from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, fingerprint, read_documents
from data_pipeline.synthetic import generate
from tests.test_readers import as_bin, as_jsonl, pairs, read, story_name, write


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


def test_files_of_one_split_are_summarized_whatever_the_split(tmp_path):
    assert len(read(corpus(tmp_path, "val_0.jsonl", "val_1.jsonl"), split="test")) == 2


@pytest.mark.parametrize("name", ["test.jsonl", "dev/a.jsonl"])
def test_training_takes_another_split_only_when_it_is_named(tmp_path, name):
    corpus(tmp_path, name)
    training = {"split": "train", "insists_on_split": True}
    for path in (tmp_path, tmp_path / "**" / "*.jsonl")[: 2 - ("/" in name)]:
        with pytest.raises(UserError, match=r"none for train.*--split=(test|validation)"):
            read(path, **training)
    assert articles(tmp_path / name, **training) == [name]
    assert articles(tmp_path / f"{name[:4]}*", **training) == [name]


@pytest.mark.parametrize("folders", [("1.0.0", "3.0.0"), ("v1/data", "v2/data")])
def test_two_versions_are_not_both_read(tmp_path, folders):
    corpus(tmp_path, *(f"{folder}/train.jsonl" for folder in folders))
    with pytest.raises(UserError, match="two versions"):
        read(tmp_path, split="train")
    assert len(read(tmp_path / folders[1])) == 1


def test_a_copy_is_refused_but_parts_are_not(tmp_path):
    corpus(tmp_path, "2023/news.jsonl", "2024/news.jsonl")
    assert len(read(tmp_path)) == 2
    shutil.copy(tmp_path / "2024/news.jsonl", tmp_path / "backup.jsonl")
    with pytest.raises(UserError, match="seems a copy"):
        read(tmp_path)
    assert len(read(tmp_path / "**" / "*.jsonl")) == 3


def test_a_folder_saved_by_hugging_face(tmp_path, caplog):
    for name in ("train/data-00000-of-00001", "train/cache-0a1b2c", "test/data-00000-of-00001"):
        table = pyarrow.table({"document": [name], "summary": [["A.", "B."]]})
        with pyarrow.ipc.new_stream(write(tmp_path, f"{name}.arrow", ""), table.schema) as file:
            file.write(table)
    for name in ("dataset_dict", "train/state", "train/dataset_info"):
        write(tmp_path, f"{name}.json", "{}")
    assert pairs(tmp_path, split="train") == [("train/data-00000-of-00001", "A.\nB.")]
    assert "Not reading" not in caplog.text


@pytest.mark.parametrize("suffixes", [("source", "target"), ("src.gz", "tgt"), ("SRC", "TGT")])
def test_line_aligned_pairs(tmp_path, suffixes):
    for split in ("train", "test"):
        texts = (f"{split} one\rstill\n\nthree\n", "<t> a . </t> <t> b . </t>\r\nx\r\nc\r\n\r\n")
        source, target = (
            write(tmp_path, f"{split}.{s}", t) for s, t in zip(suffixes, texts, strict=True)
        )
    expected = [("test one\rstill", "a .\nb ."), ("", "x"), ("three", "c")]
    assert pairs(source) == pairs(tmp_path, split="test") == expected
    before = fingerprint(str(source))
    target.write_text("a\nb\n")
    assert fingerprint(str(source)) != before
    with pytest.raises(UserError, match=r"more lines than .* from line 3"):
        read(source)
    with pytest.raises(UserError, match="holds summaries"):
        read(target)
    target.unlink()
    assert [summary for _, summary in pairs(source)] == [None] * 3
    with pytest.raises(UserError, match="--summary_path"):
        read(source, needs=("article", "summary"))


def test_summaries_in_a_twin_folder_or_file(tmp_path):
    corpus(tmp_path, "articles/x/1.txt", "articles/2.txt", "summaries/x/1.txt", "summaries/2.sum")
    twin = {"summary_path": str(tmp_path / "summaries")}
    assert pairs(tmp_path / "articles", **twin) == [
        ("articles/2.txt", "summaries/2.sum"),
        ("articles/x/1.txt", "summaries/x/1.txt"),
    ]
    with pytest.raises(UserError, match="summaries beside their articles"):
        read(tmp_path)
    corpus(tmp_path, "articles/3.txt")
    with pytest.raises(UserError, match=r"no summary named like the article '3\.txt'"):
        read(tmp_path / "articles", **twin)

    lines, titles = write(tmp_path, "a.txt", "A\nB"), str(write(tmp_path, "t.txt", "a\nb"))
    assert pairs(lines, summary_path=titles) == [("A", "a"), ("B", "b")]
    assert pairs(lines, summary_path=titles, format="text") == [("A\nB", "a\nb")]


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
