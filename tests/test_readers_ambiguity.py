"""Files that could be misread: each is read rightly, or refused with the flag that settles it."""

import csv
import io
import json
import sys

import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.errors import UserError
from data_pipeline.readers import read_documents
from tests.test_readers import PAIRS, RECORDS, as_csv, pairs, read, saved_by_pandas, write

ROWS = "One,Bob opened a shop.\nTwo,Ann closed a mill.\n"
TEXTS = [("Bob opened a shop.", None), ("Ann closed a mill.", None)]
LONG = " ".join(["word"] * 300)


def piped(monkeypatch, text):
    stream = io.BufferedReader(io.BytesIO(text.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    return "-"


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_piped_table_is_a_table(monkeypatch, delimiter):
    assert pairs(piped(monkeypatch, f"headline,text\n{ROWS}".replace(",", delimiter))) == TEXTS


@pytest.mark.parametrize(
    ("name", "text", "flag"),
    [
        ("a.txt", f"headline,story\n{ROWS}", "--format=csv"),
        ("a.txt", f"Exported today\nheadline,text\n{ROWS}", "--format=csv"),
        ("a", "Bob opened a shop.\tBob opens a shop\nAnn closed a mill.\tAnn closes it\n", "csv"),
        ("test.article", "Bob opened a shop.\nAnn closed a mill.\n", "--format=lines"),
        ("all.txt", f"{LONG}\n{LONG}\n", "--format=lines"),
    ],
    ids=range(5),
)
def test_text_that_could_be_records_is_refused_until_a_flag_says(tmp_path, name, text, flag):
    path = write(tmp_path, name, text)
    with pytest.raises(UserError, match=f"{flag} or --format=text"):
        read(path)
    assert pairs(path, format="text") == [(text.strip(), None)]
    assert len(read(path, format="lines")) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "London, England\nA man, aged 30 and more.\nHe left, they say.",
        "Title\n\nThe fields are:\nid, body, date\nThat is all, he said.",
        "\tAn indented paragraph.\n\tAnother one.",
        "1.\tThe first point is this.\n2.\tThe second is that.",
        "[1] A note.\n{and} more",
        f"{LONG}\n\n{LONG}",
    ],
    ids=range(6),
)
def test_prose_stays_one_article(tmp_path, text):
    assert pairs(write(tmp_path, "test.txt", text)) == [(text, None)]


def test_flags_settle_the_format_the_encoding_and_the_delimiter(tmp_path):
    text = as_csv([("Мэр открыл мост.", "Мост")], delimiter="^")
    path = write(tmp_path, "a.json", text.encode("cp1251"))
    flags = {"format": "csv", "encoding": "cp1251", "delimiter": "^"}
    assert pairs(path, **flags) == [("Мэр открыл мост.", "Мост")]
    for flag in flags:
        with pytest.raises(UserError):
            read(path, **flags | {flag: ""})


@pytest.mark.parametrize(
    "rows",
    [
        [('"Stop, he said', "a"), ("More.", "b"), ('It is 5"', "c")],
        [("a", '"Stop'), ("b", "x"), ("c", 'Go"')],
        [("a", '"Stop'), ('b"', "x")],
        [('"Stop', "a"), ("b", "c")],
    ],
)
def test_a_quote_in_raw_tsv_swallows_no_rows(tmp_path, rows):
    path = write(tmp_path, "a.tsv", "".join(f"{a}\t{b}\n" for a, b in [("text", "summary"), *rows]))
    with pytest.raises(UserError, match="--format=raw_tsv"):
        read(path)
    assert pairs(path, format="raw_tsv") == rows


def test_quotes_within_one_line_of_tsv_stay(tmp_path):
    assert pairs(write(tmp_path, "a.tsv", 'text\tsummary\n"No\tway"\n')) == [('"No', 'way"')]


@pytest.mark.parametrize("inner", ["id, body, date", "id;text;summary", "text\tsummary"])
def test_a_line_in_a_quoted_cell_is_no_header(tmp_path, inner):
    rows = [("One", f"The fields:\n{inner}\nThat is all."), ("Two", "More.")]
    known = write(tmp_path, "a.csv", as_csv(rows, header=("headline", "text")))
    assert pairs(known) == [(text, None) for _, text in rows]
    with pytest.raises(UserError, match="found 'headline', 'story'"):
        read(write(tmp_path, "b.csv", as_csv(rows, header=("headline", "story"))))


def test_a_cell_of_data_is_no_header(tmp_path):
    rows = [("Talk", "It went well."), ("Text", "It was sent."), ("Mail", "It came.")]
    with pytest.raises(UserError, match="found 'kind', 'story'"):
        read(write(tmp_path, "a.csv", as_csv(rows, header=("kind", "story"))))


@pytest.mark.parametrize("second", [{"article": "b"}, {"article": "b", "text": "c"}])
def test_the_article_keeps_its_key(tmp_path, second):
    path = write(tmp_path, "a.jsonl", f'{{"text": "a"}}\n{json.dumps(second)}')
    with pytest.raises(UserError, match=r"a\.jsonl:2: .*--article_column"):
        read(path)
    assert pairs(path, article_column="text") == [("a", None), (second.get("text", ""), None)]


def test_body_beside_content_is_a_choice(tmp_path):
    path = write(tmp_path, "a.jsonl", '{"body": "a tl;dr b", "content": "a", "summary": "b"}')
    with pytest.raises(UserError, match="--article_column"):
        read(path)
    assert pairs(path, article_column="content") == [("a", "b")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_a_missing_summary_column_lists_those_found(tmp_path, name):
    text = "text,title\na,b" if name == "a.csv" else '{"text": "a", "title": "b"}'
    with pytest.raises(UserError, match=r"found 'text', 'title'.*--summary_column"):
        read(write(tmp_path, name, text), needs=("article", "summary"))


@pytest.mark.parametrize("kind", [list, np.array, json.dumps])
@pytest.mark.parametrize(("name", "method"), [("a.csv", "to_csv"), ("a.xlsx", "to_excel")])
def test_a_printed_list_is_sentences(tmp_path, kind, name, method):
    sentences = ["Mayor opens bridge.", 'It\'s "big" \\ 😀.' * 5, "It cost a lot."]
    rows = [("[1] A note ['a']", kind(sentences)), ("['a', b]", kind([]))]
    assert pairs(write(tmp_path, name, saved_by_pandas(method, rows))) == [
        ("[1] A note ['a']", "\n".join(sentences)),
        ("['a', b]", ""),
    ]


def test_json_with_several_arrays_is_read_by_split(tmp_path):
    path = write(tmp_path, "a.json", json.dumps({"train": RECORDS[:1], "test": RECORDS[1:]}))
    assert (pairs(path, split="train"), pairs(path, split="test")) == (PAIRS[:1], PAIRS[1:])
    with pytest.raises(UserError, match=r"'train', 'test'\. Choose one with --split"):
        read(path)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"article": ["a", "b"], "summary": ["c", "d"]}, 'orient="records"'),
        ([["a", "b"]], 'orient="records"'),
        ({"data": [{"story": "a"}]}, "found 'story'"),
        ({"related": [{"text": "b"}], "text": "a", "by": {}}, "both in 'related' and beside it"),
    ],
)
def test_json_of_an_unclear_shape_is_refused(tmp_path, document, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, "a.json", json.dumps(document, indent=1)))


def test_a_json_array_is_streamed(tmp_path):
    path = write(tmp_path, "a.json", '{"data": ' + json.dumps(RECORDS * 5000)[:-1] + ", oops")
    documents = read_documents(str(path))
    assert next(documents).article == PAIRS[0][0]
    with pytest.raises(UserError, match="not one whole JSON document"):
        list(documents)


def test_the_sheets_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    for title, row in (("Train", PAIRS[0]), ("Test", ("=A1", "b"))):
        for cells in (("article", "summary"), row):
            (book[title] if title in book else book.create_sheet(title)).append(cells)
    book.save(path := tmp_path / "a.xlsx")
    assert pairs(path, split="train") == PAIRS[:1]
    with pytest.raises(UserError, match="sheets 'Train', 'Test'"):
        read(path)
    with pytest.raises(UserError, match=r"a\.xlsx:2: 'article' is a formula"):
        read(path, split="test")


# Whatever a library writes reads back equal, or is refused.

PARTS = [*"ab ,;|\t\n\"'\\[]é’", "text", "summary", "id", "sep=", "{", "NaN", "1"]
CELLS = st.lists(st.sampled_from(PARTS), max_size=7).map(lambda p: f"{''.join(p)}x".strip())
QUOTED = st.one_of(CELLS, CELLS.map('"{}"'.format), CELLS.map('{}"'.format))
TABLES = st.lists(st.tuples(QUOTED, QUOTED), min_size=1, max_size=4)


def assert_equal_or_refused(path, rows, outcomes):
    try:
        found = pairs(path)
    except UserError:
        outcomes.append(False)
    else:
        assert found == rows
        outcomes.append(True)


def test_whatever_the_csv_module_writes(tmp_path):
    outcomes = []

    @settings(max_examples=500)
    @given(
        TABLES,
        st.sampled_from(["a.csv", "a.tsv", "a.txt", "a"]),
        st.sampled_from(",;\t|"),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        st.sampled_from(["\n", "\r\n"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    )
    def check(rows, name, delimiter, quoting, ending, encoding):
        text = as_csv(rows, delimiter=delimiter, quoting=quoting, lineterminator=ending)
        assert_equal_or_refused(write(tmp_path, name, text.encode(encoding)), rows, outcomes)

    check()
    assert np.mean(outcomes) > 0.9


@pytest.mark.parametrize(
    ("name", "method", "arguments"),
    [
        ("a.csv", "to_csv", {}),
        ("a.tsv", "to_csv", {"sep": "\t", "index": False}),
        ("a.csv.gz", "to_csv", {"sep": ";"}),
        ("a.xlsx", "to_excel", {}),
        ("a.parquet", "to_parquet", {}),
        ("a.arrow", "to_feather", {}),
        ("a.json", "to_json", {"orient": "records", "lines": True}),
        *[("a.json", "to_json", {"orient": o}) for o in ("columns", "index", "split", "table")],
    ],
    ids=str,
)
def test_whatever_pandas_writes(tmp_path, name, method, arguments):
    outcomes = []

    @settings(max_examples=30)
    @given(TABLES)
    def check(rows):
        table = pandas.DataFrame(rows, columns=["article", "summary"])
        getattr(table, method)(tmp_path / name, **arguments)
        assert_equal_or_refused(tmp_path / name, rows, outcomes)

    check()
    assert np.mean(outcomes) > 0.8
