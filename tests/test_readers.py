"""Each format, read from small files."""

import csv
import gzip
import hashlib
import io
import json
import os
import re
import struct
import subprocess
import sys
import tarfile

import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions, read_documents
from data_pipeline.readers.streams import MAX_RECORD_BYTES
from data_pipeline.readers.text import read_lines

PAIRS = [("Zoë said “no”; then, she left.\nIt cost €5.", "Zoë left."), ('A "b" c.', "B.")]
RECORDS = [{"article": article, "summary": summary} for article, summary in PAIRS]
STORY = "First line.\n\nSecond line\n\n@highlight\n\nOne\n\n@highlight\n\nTwo"


def write(folder, name, contents):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def read(path, **options):
    return list(read_documents(str(path), ReadOptions(**options)))


def pairs(path, **options):
    return [(document.article, document.summary) for document in read(path, **options)]


def as_csv(rows, header=("article", "summary"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def as_jsonl(rows):
    records = ({"article": article, "summary": summary} for article, summary in rows)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([{"Text": a, "Abstract": s} for a, s in rows]), file
    )
    return file.getvalue()


def as_bin(rows):
    from tensorflow.core.example.example_pb2 import Example

    records = []
    for article, abstract in rows:
        example = Example()
        example.features.feature["article"].bytes_list.value.append(article.encode())
        example.features.feature["abstract"].bytes_list.value.append(abstract.encode())
        payload = example.SerializeToString(deterministic=True)
        records.append(struct.pack("<q", len(payload)) + payload)
    return b"".join(records)


def as_tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return file.getvalue()


def saved_by_pandas(method, rows=PAIRS, **arguments):
    file = io.BytesIO()
    getattr(pandas.DataFrame(rows, columns=["article", "summary"]), method)(file, **arguments)
    return file.getvalue()


def story_name(url):
    return hashlib.sha1(url.encode()).hexdigest() + ".story"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


# Lines and encodings


def test_only_lf_and_crlf_end_a_line(tmp_path):
    path = write(tmp_path, "vocab", "\ufeffa\rb\r\n\nc\u2028d\x85\xa0\n\ufeffe")
    assert list(read_lines(path)) == [(1, "a\rb"), (2, ""), (3, "c\u2028d\x85\xa0"), (4, "\ufeffe")]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n"))))
def test_valid_utf8_is_never_misread(scratch, lines):
    path = write(scratch, "lines", "".join(f"{line}\n" for line in ["first", *lines]))
    assert [line for _, line in read_lines(path)][1:] == lines


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_first_accent(tmp_path, encoding):
    path = write(tmp_path, "late", (("x" * 999 + "\n") * 2000 + "café’s").encode(encoding))
    assert list(read_lines(path))[-1] == (2001, "café’s")


@pytest.mark.parametrize(
    ("contents", "line"),
    [
        ("ok\nПривет мир".encode("cp1251"), 2),
        ("ok\nit’s ".encode() + b"\xff", 2),
        ("ok\n".encode("utf-16-le"), 1),
        ("ok\nmore".encode("utf-16")[:-1], 2),
        ("Zoë\nit’s a café".encode()[:-1] + b" now", 2),
        (b"ok\nit\xe2\x80s", 2),
        (b"ok\ncaf\xc3, then", 2),
        ("ok\n市长开通了新桥。".encode("gbk"), 2),
    ],
)
def test_text_that_would_be_garbled_is_refused(tmp_path, contents, line):
    with pytest.raises(UserError, match=rf"a\.txt:{line}: .*Save the file as UTF-8.*--encoding"):
        read(write(tmp_path, "a.txt", contents))


@pytest.mark.parametrize(
    "text",
    ["it’s “so”", "Zoë’s café", "Мэр открыл", "市长开通了", "שלום עולם", "مرحبا بكم", "ok 😀 é"],
)
def test_utf8_that_lacks_any_byte_of_a_character_is_refused(tmp_path, text):
    whole = f"{text} and\n".encode()
    for cut in (index for index, byte in enumerate(whole) if byte > 127):
        with pytest.raises(UserError, match=r"a\.txt:1: the file has a damaged"):
            read(write(tmp_path, "a.txt", whole[:cut] + whole[cut + 1 :]))


@pytest.mark.parametrize(
    "text", ["café", "CAFÉ’S £", "„Gruß“ aß", "« l’été\xa0» à…”", "SÃO ação", "Þórður", "£5 – 20°C"]
)
def test_windows_1252_is_read(tmp_path, text):
    assert pairs(write(tmp_path, "a.txt", f"{text} ok".encode("cp1252"))) == [(f"{text} ok", None)]


# Tables and JSON Lines

SAVED_FORMS = {
    "plain.csv": as_csv(PAIRS),
    "UPPER.CSV": as_csv(PAIRS, header=(" ARTICLE ", "Highlights")),
    "semicolons.csv": as_csv(PAIRS, delimiter=";").encode("cp1252"),
    "hint.csv": "sep=^\r\n" + as_csv(PAIRS, delimiter="^"),
    "title.csv": "Articles,\n\nExported, today\n" + as_csv(PAIRS) + ",\n\n",
    "mac.csv": as_csv(PAIRS).replace("\r\n", "\r"),
    "joined.csv": as_csv(PAIRS[:1]) + as_csv(PAIRS[1:]),
    "marked.csv": as_csv(PAIRS).encode("utf-8-sig"),
    "tabs.tsv.gz": gzip.compress(as_csv(PAIRS, delimiter="\t").encode()),
    "excel.txt": as_csv(PAIRS, delimiter="\t").encode("utf-16"),
    "big-endian.jsonl": ("\ufeff" + as_jsonl(PAIRS)).encode("utf-16-be"),
    "spaced.jsonl": "\n" + as_jsonl(PAIRS).replace("\n", "\r\n\r\n"),
    "lines.json": as_jsonl(PAIRS),
    "train.dataset": gzip.compress(as_jsonl(PAIRS).encode()),
    "table.parquet": as_parquet(PAIRS),
    "unpacked.jsonl.gz": as_jsonl(PAIRS),
    "table.csv.xz": saved_by_pandas("to_csv", compression="xz"),
    "marks.csv": as_csv(PAIRS[:1]).encode("utf-8-sig") + as_csv(PAIRS[1:]).encode("utf-8-sig"),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.txt": json.dumps(RECORDS, indent=2),
    "keyed.json.gz": gzip.compress(json.dumps({"by": [{"a": 1}], "articles": RECORDS}).encode()),
    "sheet.xlsx": saved_by_pandas("to_excel", startrow=2, startcol=1),
    "table.feather": saved_by_pandas("to_feather"),
    **{
        f"{orient}.json": saved_by_pandas("to_json", orient=orient)
        for orient in ("columns", "records", "index", "split", "table")
    },
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_reads_the_same(tmp_path, name):
    assert pairs(write(tmp_path, name, SAVED_FORMS[name])) == PAIRS


TEXTS = st.text('ab,;|"\t\n é', min_size=1).map(lambda text: f"{text}.".strip())


@given(st.lists(st.tuples(TEXTS, TEXTS)), st.sampled_from(",;\t|"))
def test_tables_round_trip(scratch, rows, delimiter):
    assert pairs(write(scratch, "rows.csv", as_csv(rows, delimiter=delimiter))) == rows


def test_rows_are_located_by_their_first_line(tmp_path):
    path = write(tmp_path, "a.csv", 'ID,text,summary\n7,"a\nb",c\n\n,d\n9,,e\n')
    assert read(path) == [
        Document("7", "a\nb", "c", f"{path}:2"),
        Document("a.csv:5", "d", "", f"{path}:5"),
        Document("9", "", "e", f"{path}:6"),
    ]


def test_unquoted_tables(tmp_path):
    tabs = write(tmp_path, "a.tsv", 'text\tsummary\n"No," he said.\tx\nb\ty\n')
    assert pairs(tabs) == [('"No," he said.', "x"), ("b", "y")]
    assert pairs(write(tmp_path, "a.csv", "text\nYes, he said.\n")) == [("Yes, he said.", None)]


def test_a_very_long_field(tmp_path):
    rows = [("word, " * 200_000 + "end", "x")]
    assert pairs(write(tmp_path, "a.csv", as_csv(rows))) == rows


def test_json_values(tmp_path):
    lines = [
        '{"id": 0, "text": ["A.", "B."], "summary": null}',
        '{"text": null, "summary": NaN}',
        '{"summary": "half \\ud83d"}',
    ]
    documents = read(write(tmp_path, "a.jsonl", "\n".join(lines)))
    assert [(d.id, d.article, d.summary) for d in documents] == [
        ("0", "A.\nB.", ""),
        ("a.jsonl:2", "", ""),
        ("a.jsonl:3", "", "half \ufffd"),
    ]


def test_options_name_columns(tmp_path):
    path = write(tmp_path, "a.jsonl", '{"Key": "k", "abstract": "long", "title": "short"}')
    assert pairs(path, article_column="abstract") == [("long", None)]
    named = read(
        path, article_column="abstract", summary_column="TITLE", id_column="key", tokenized=True
    )
    assert named == [Document("k", "long", "short", f"{path}:1", tokenized=True)]
    with pytest.raises(UserError, match=r"no column 'gist'.*--summary_column"):
        read(path, article_column="abstract", summary_column="gist")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": "b', r"a\.jsonl:2: Unterminated"),
        ("a.jsonl", '{"text": {"a": 1}}', r"a\.jsonl:1: 'text' must be text"),
        ("a.jsonl", "[" * 100_000, r"a\.jsonl:1: .*nesting"),
        ("a.jsonl", '[{"text": "a"}]', "one whole object a line.*--format=json"),
        ("a.csv", "x,y\n1,2\n", r"a\.csv:1: no column .*'x', 'y'.*--article_column"),
        ("a.csv", "text,text\n1,2\n", "two columns"),
        ("a.csv", "text,summary\na,b\nc,d,e\n", r"a\.csv:3: the row has 3 fields"),
        ("a.csv", 'text,summary\n"a,b\nc,d\n', r"a\.csv:2: a quoted field"),
        ("a.txt", "s<sec>a\nno mark", r"a\.txt:2: the line lacks"),
        ("a.parquet", "PAR1", "not readable Parquet"),
        ("a.xls", "PK", "save it as CSV"),
        ("a.jsonl.gz", gzip.compress(as_jsonl(PAIRS).encode())[:-9], "cut short"),
        ("a.tar", as_tar({"a.bin": ""}), "holds no .story files"),
        ("a.tar", as_tar({"a.story": "a", "b.story": "b"})[:1024], "not a whole tar archive"),
        (
            "cnn_stories.tgz",
            "<!DOCTYPE html><p>Quota",
            "Fetch cnn_stories.tgz by hand .* put it in",
        ),
    ],
    ids=range(15),
)
def test_malformed_input_is_located(tmp_path, name, contents, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, name, contents))


@pytest.mark.parametrize(
    ("name", "make", "location"),
    [
        ("a.jsonl.gz", lambda text: as_jsonl([("a", "b"), (text, "")]).encode(), "gz:2"),
        ("a.csv.gz", lambda text: as_csv([(text, "")]).encode(), "gz:2"),
        ("a.txt.gz", str.encode, r"gz:\d+"),
        ("a.tgz", lambda text: as_tar({"b.story": text}), "b.story:1"),
        ("a.bin.gz", lambda text: as_bin([(text, "")]), "gz:1"),
        ("a.parquet", lambda text: as_parquet([(text, "")]), "parquet:1"),
    ],
)
def test_a_record_over_the_limit_is_refused(tmp_path, name, make, location):
    contents = make(("x" * 999 + "\n") * (MAX_RECORD_BYTES // 1000 + 1))
    if name.endswith("gz"):
        contents = gzip.compress(contents, compresslevel=1)
    with pytest.raises(UserError, match=f"{location}: .*limit of 10 MB"):
        read(write(tmp_path, name, contents))


# Tokenized corpora


def test_bin(tmp_path):
    rows = [("1\xa01/2 <s> cups", "<s> a\xa0 . </s> <s> b . </s>"), ("", "")]
    path = write(tmp_path, "a.bin", as_bin(rows))
    assert read(path) == [
        Document("a.bin:1", "1\xa01/2 <s> cups", "a\xa0 .\nb .", f"{path}:1", tokenized=True),
        Document("a.bin:2", "", "", f"{path}:2", tokenized=True),
    ]


def test_a_bin_cut_anywhere_in_a_record_is_refused(tmp_path):
    record = as_bin([("a", "b")])
    for cut in range(1, len(record)):
        with pytest.raises(UserError, match=r"a\.bin:2: the record is truncated"):
            read(write(tmp_path, "a.bin", record + record[:cut]))


def test_a_false_length_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"a\.bin:1: the record claims"):
        read(write(tmp_path, "a.bin", struct.pack("<q", 2**60) + b"abc"))


@pytest.mark.parametrize("title", ["", "<s> title </s><sec>"])
def test_leafnats(tmp_path, title):
    text = f"{title}<s> a . </s> <s> b </s><sec>c d\n{title}<sec>e <sec> f\n"
    documents = read(write(tmp_path, "train.txt", text))
    assert [(d.article, d.summary, d.tokenized) for d in documents] == [
        ("c d", "a .\nb", True),
        ("e <sec> f", "", True),
    ]


# Articles and stories


def test_a_text_file_is_one_article(tmp_path):
    path = write(tmp_path, "a.txt", "\r\nOne.\r\n\r\nTwo.\r\n")
    assert read(path) == [Document("a.txt", "\nOne.\n\nTwo.", None, f"{path}:1")]
    assert pairs(write(tmp_path, "b.txt", "")) == [("", None)]


def test_stories(tmp_path):
    path = write(tmp_path, "a.story", STORY)
    assert read(path) == [Document("a", "First line.\nSecond line", "One\nTwo", f"{path}:1")]
    assert pairs(write(tmp_path, "b.story", "Text.")) == [("Text.", "")]


def test_url_lists_split_archives_and_folders(tmp_path):
    urls = {"train": ["http://x/2", "http://x/1"], "val": ["http://x/3"], "test": ["http://x/9"]}
    for split, listed in urls.items():
        write(tmp_path, f"lists/all_{split}.txt", "\r\n".join(listed))
    stories = {f"./cnn/stories/{story_name(f'http://x/{n}')}": str(n) for n in (1, 2, 3)}
    stories["./cnn/._a.story"] = "\0"
    archive = write(tmp_path, "cnn_stories.tgz", gzip.compress(as_tar(stories)))
    for name, text in stories.items():
        write(tmp_path, name, text)

    def articles(path, **options):
        return "".join(article for article, _ in pairs(path, **options))

    lists = str(tmp_path / "lists")
    assert articles(archive) == "123"
    assert articles(archive, url_lists=lists, split="train") == "12"
    assert articles(archive, url_lists=f"{lists}/all_val.txt") == "3"
    assert articles(tmp_path / "cnn", url_lists=lists, split="train") == "21"
    with pytest.raises(UserError, match="None of the stories"):
        articles(archive, url_lists=lists, split="test")
    with pytest.raises(UserError, match="Choose a list"):
        articles(archive, url_lists=lists)
    with pytest.raises(UserError, match="not a URL"):
        articles(archive, url_lists=str(write(tmp_path, "page", "<html>")))


# Standard input


@pytest.mark.parametrize(
    ("piped", "expected"),
    [
        (b"One.\nTwo.\n", [("One.\nTwo.", None)]),
        (STORY.encode(), [("First line.\nSecond line", "One\nTwo")]),
        (gzip.compress(as_jsonl(PAIRS).encode()), PAIRS),
    ],
    ids=["text", "story", "gzip"],
)
def test_standard_input(monkeypatch, piped, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped))))
    assert pairs("-") == expected


@pytest.mark.skipif(os.name == "nt", reason="needs a non-blocking pipe")
def test_a_piped_record_comes_before_the_pipe_closes(monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w", buffering=1) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        documents = read_documents("-")
        for article in ("one", "two"):
            pipe.write(as_jsonl([(article, "")]))
            assert next(documents).article == article
        documents.close()


def test_reading_text_does_not_import_tensorflow(tmp_path, pytestconfig):
    script = (
        "import sys; from data_pipeline.readers import read_documents;"
        "list(read_documents(sys.argv[1])); sys.exit('tensorflow' in sys.modules)"
    )
    path = write(tmp_path, "a.csv", as_csv(PAIRS))
    subprocess.run([sys.executable, "-c", script, path], check=True, cwd=pytestconfig.rootpath)


# Damage


def sound_files():
    return {
        "a.bin": as_bin(PAIRS),
        "a.story": STORY.encode(),
        "a.tar": as_tar({"a.story": STORY, "é" * 60 + ".story": STORY})[:4096],
        "a.tgz": gzip.compress(as_tar({"a.story": STORY}), mtime=0),
        "a.csv": as_csv(PAIRS).encode(),
        "a.tsv": ("sep=\t\n" + as_csv(PAIRS, delimiter="\t")).encode(),
        "a.jsonl": as_jsonl(PAIRS).encode(),
        "a.txt": b"<s> a </s><sec>b\n<s> c </s><sec>d\n",
        "a.parquet": as_parquet(PAIRS),
        "a.json": b'{"data": [%b]}' % as_jsonl(PAIRS).strip().replace("\n", ",").encode(),
        "a.arrow": saved_by_pandas("to_feather"),
        "a.xlsx": saved_by_pandas("to_excel"),
    }


@pytest.mark.parametrize(
    "name",
    [
        "bin",
        "story",
        "tar",
        "tgz",
        "csv",
        "tsv",
        "jsonl",
        "txt",
        "parquet",
        "json",
        "arrow",
        "xlsx",
    ],
)
def test_damage_raises_nothing_but_a_one_line_user_error(scratch, name):
    sound = sound_files()[f"a.{name}"]
    whole = pairs(write(scratch, f"a.{name}", sound))
    refusals = []
    edit = st.tuples(st.integers(0, len(sound)), st.integers(0, 8), st.binary(max_size=8))

    @settings(max_examples=60)
    @given(st.lists(edit, min_size=1, max_size=3))
    def check(edits):
        damaged = bytearray(sound)
        for start, length, replacement in edits:
            damaged[start : start + length] = replacement
        try:
            documents = read(write(scratch, f"a.{name}", damaged))
        except UserError as error:
            refusals.append(str(error))
        else:
            texts = [text for d in documents for text in (d.id, d.article, d.summary or "")]
            assert not re.search("[\ud800-\udfff]", "".join(texts))
            if name == "tgz":  # Its checksum covers all of its text.
                assert [(d.article, d.summary) for d in documents] == whole

    check()
    assert whole and refusals
    assert all(len(line.splitlines()) == 1 and f"a.{name}" in line for line in refusals)


@pytest.mark.parametrize("size", [2**40, -1024])
@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.REGTYPE])
def test_a_false_size_in_an_archive_is_refused(tmp_path, kind, size):
    member = tarfile.TarInfo("b")
    member.type, member.size = kind, size
    contents = as_tar({"a.story": "a"})[:1024] + member.tobuf(tarfile.GNU_FORMAT) + bytes(2048)
    with pytest.raises(UserError, match=r"a\.tar is"):
        read(write(tmp_path, "a.tar", contents))


# Real corpora


@pytest.mark.slow
def test_real_corpora(reference_dir, unpacked):
    train = read(unpacked("cnndm"), split="train")
    assert (len(train), sum(not d.article for d in train)) == (38_227, 66)
    stories = pairs(reference_dir / "data/stories.tar.xz")
    assert sorted(stories) == sorted(pairs(unpacked("stories")))
    assert (len(stories), sum(not all(pair) for pair in stories)) == (334, 14)
    assert len(read(reference_dir / "data/cnndm_sample.csv")) == 100
    assert len(read(reference_dir / "data/scitldr_*", split="validation")) == 617
