import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.errors import UserError
from data_pipeline.readers import read_documents
from data_pipeline.writers import record_file
from pgn_keras.cli.score import score
from pgn_keras.evaluation.pairing import paired_positions
from pgn_keras.evaluation.rouge import score_summary
from pgn_keras.evaluation.statistics import lead_three
from pgn_keras.evaluation.summary_files import Summaries
from pgn_keras.evaluation.text_forms import comparable_texts

# A corpus and what `decode` makes of it. The second record has no reference.
CORPUS = [
    {"id": "a", "text": "x", "Highlights": "Dr. Vell (52) can't swim. The U.S. Navy saved him."},
    {"id": "b", "text": "x", "Highlights": None},
    {"id": "c", "text": "x", "Highlights": ["Rain fell", "Roads cannot open"]},
]
REFERENCES = {
    0: "dr. vell -lrb- 52 -rrb- ca n't swim .\nthe u.s. navy saved him .",
    2: "rain fell .\nroads can not open .",
}
DECODED = {
    0: "the u.s. navy came .\ndr. vell -lrb- 52 -rrb- ca n't [UNK] .",
    2: "roads can not close .\nsnow fell .",
}
OUTPUT = [
    {"id": id_, "summary": summary, "tokens": DECODED.get(n, "").replace("\n", " ")}
    for n, (id_, summary) in enumerate(
        [
            ("a", "The U.S. Navy came. Dr. Vell (52) can't [UNK]."),
            ("b", ""),
            ("c", "Roads cannot close. Snow fell."),
        ]
    )
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(path, kind, texts):
    Path(path).mkdir(parents=True)
    for number, text in texts.items():
        Path(path, f"{number:06d}_{kind}.txt").write_text(text, encoding="utf-8")
    return path


def json_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def without(key, records):
    return [{name: value for name, value in record.items() if name != key} for record in records]


@pytest.fixture
def scored(capsys):
    """The first system's three means, as printed."""

    def run(reference, decoded):
        score(str(reference), [str(decoded)])
        row = capsys.readouterr().out.splitlines()[1].removeprefix(str(decoded))
        return [float(cell) for cell in row.split()[::3]]

    return run


@pytest.mark.parametrize(
    "reference", ["run", "run/reference", "raw.jsonl", "no_ids.jsonl.gz", "raw.csv", "tokens.jsonl"]
)
@pytest.mark.parametrize("decoded", ["run", "run/decoded", "output.jsonl"])
def test_every_form_of_one_decoding_scores_alike(scored, reference, decoded):
    folder("run/reference", "reference", REFERENCES)
    folder("run/decoded", "decoded", DECODED)
    json_lines("output.jsonl", OUTPUT)
    json_lines("raw.jsonl", CORPUS)
    json_lines("tokens.jsonl", [{"abstract": REFERENCES.get(n)} for n in range(3)])
    no_ids = Path(json_lines("no_ids.jsonl", without("id", CORPUS)))
    Path("no_ids.jsonl.gz").write_bytes(gzip.compress(no_ids.read_bytes()))
    Path("raw.csv").write_text(
        f'article,summary\nx,{CORPUS[0]["Highlights"]}\nx,\nx,"Rain fell\nRoads cannot open"\n'
    )
    expected = np.mean([score_summary(REFERENCES[n], DECODED[n]) for n in REFERENCES], axis=0)
    assert scored(reference, decoded) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("form", ["{} ({}).", "{} ( {} ) ."])
def test_texts_of_one_form_are_not_respelled(scored, form):
    reference = json_lines("reference.jsonl", [{"summary": form.format("one", "two")}])
    decoded = json_lines("decoded.jsonl", [{"summary": form.format("three", "four")}])
    assert scored(reference, decoded) == [0, 0, 0]


def test_half_tokenized_references_are_respelled(scored):
    reference = json_lines("reference.jsonl", [{"highlights": "One .\nTwo .\nWe can't ."}])
    output = {"summary": "One. Two. We can't.", "tokens": "one . two . we ca n't ."}
    assert scored(reference, json_lines("output.jsonl", [output])) == [100, 100, 100]


def test_a_folder_of_one_line_texts_is_split_into_sentences(scored):
    reference = folder("reference", "reference", {0: "a b . c d .\n"})
    assert scored(reference, folder("decoded", "decoded", {0: "c d . a b ."}))[2] == 100


@pytest.mark.parametrize(
    "lines",
    [
        ["He didn't.", 'She said "Go!"', "Why?", "Nobody knows."],
        ["Mr. J. Smith paid $2.50 in the U.S. Senate on Jan. 5... and left."],
        ["They joined Acme Inc.", "Pay rose in the U.S.", "The end came."],
        ["Кошка спит.", "আমি গান গাই।", "猫 在 家。", "完"],
    ],
)
def test_raw_sentences(lines):
    [texts] = comparable_texts(Summaries("file", {0: " ".join(lines)}, 1), [])
    assert [line.strip() for line in texts[0].splitlines()] == lines


@given(st.permutations("abcdef"))
def test_ids_pair_in_any_order(ids):
    references = Summaries("references", dict(enumerate("abcdef")), 6, list("abcdef"))
    system = Summaries("system", dict(enumerate(ids)), 6, ids)
    assert [ids[p] for p in paired_positions(references, system)] == list("abcdef")


def test_repeated_ids_pair_when_both_files_have_one_order(scored):
    path = json_lines("a.jsonl", [{"id": 1, "summary": "a b"}, {"id": 1, "summary": "c d"}])
    assert scored(path, path) == [100, 100, 100]


def test_later_systems_are_tested_against_the_first(capsys):
    reference = json_lines("reference.jsonl", [{"summary": "a b"}] * 20)
    half = json_lines("half.jsonl", [{"summary": "a c"}] * 20)
    score(reference, [half, reference, half])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "reference.jsonl +50.00 (p < 0.001) +100.00 (p < 0.001) +50.00 (p < 0.001)" in lines
    assert "half.jsonl (#3) +0.00 (p = 1.000) +0.00 (p = 1.000) +0.00 (p = 1.000)" in lines


@pytest.mark.parametrize(
    ("reference", "decoded", "message"),
    [
        (REFERENCES, {0: "a"}, "reference has example 000002, but decoded does not"),
        (REFERENCES, DECODED | {1: "a"}, "decoded has example 000001, but reference does not"),
        (CORPUS, {0: "a", 1: "a"}, "reference has example 000002"),
        (CORPUS, DECODED | {3: "a"}, "decoded has example 000003"),
        (REFERENCES, OUTPUT[::2], "2 summaries, but reference is for 3"),
        (REFERENCES, OUTPUT * 2, "6 summaries, but reference is for 3"),
        (CORPUS, without("id", OUTPUT[:2]), "2 summaries, but reference is for 3"),
        (CORPUS, OUTPUT[:2], "reference has the id 'c', but decoded does not"),
        (CORPUS[:2], OUTPUT, "decoded has the id 'c', but reference does not"),
        (CORPUS, OUTPUT + OUTPUT[:1], "decoded repeats the id 'a'"),
        (CORPUS, [OUTPUT[0], ["list"]], "decoded:2: this is not a JSON object"),
        (CORPUS, [{"loss": 1.0}], r"decoded: no column for the summary \(found 'loss'"),
        (CORPUS, [{"summary": {}}], "decoded:1: 'summary' must be text"),
        (CORPUS, [], "decoded has no summaries"),
        (CORPUS, {}, "decoded holds no file"),
        (CORPUS, None, "No file or folder matches 'decoded'"),
        (None, OUTPUT, "reference"),
        (without("Highlights", CORPUS), OUTPUT, "found 'id', 'text'.*--summary_column"),
        ([{"summary": None}], OUTPUT, "reference has no references"),
        ([{"summary": "a " * 5001}], OUTPUT, "reference:1: .* 5,000 words"),
    ],
)
def test_mistakes_get_one_line_and_no_table(capsys, reference, decoded, message):
    for name, content in [("reference", reference), ("decoded", decoded)]:
        if isinstance(content, dict):
            folder(name, name, content)
        elif content is not None:
            json_lines(name, content)
    with pytest.raises(UserError, match=message) as error:
        score("reference", ["decoded"])
    assert "\n" not in str(error.value)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "marked",
    [
        "<s> a cat sat </s> <s> dogs ran </s>",
        "<t> a cat sat </t> <t> dogs ran </t>",
        "a cat sat<q>dogs ran",
        "<pad> a cat sat<n>dogs ran</s>",
        "a cat sat [X_SEP] dogs ran",
    ],
)
def test_sentence_markers_are_breaks_and_not_words(scored, marked):
    plain = json_lines("plain.jsonl", [{"summary": ["a cat sat", "dogs ran"]}])
    Path("marked.txt").write_text(marked)
    for other in ("marked.txt", folder("marked", "decoded", {0: marked})):
        assert scored(plain, other) == scored(other, plain) == [100, 100, 100]


def test_line_files_pair_by_line(scored):
    Path("test.source").write_text("x\ny\nz\n")
    Path("test.target").write_text("a b\nc d\ne f\n")
    Path("test.hypo").write_text("a b\n\ne f\n")
    for reference in ("test.source", "test.target"):
        assert scored(reference, "test.hypo") == [66.67] * 3


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("summary,summary", []),
        ("one,two", ["--summary_column=one,two"]),
        ("one,two", ["--summary_column=one", "--summary_column=two"]),
    ],
)
def test_the_best_of_several_references_counts(cli, header, flags):
    Path("references.csv").write_text(f"id,{header}\n-1,a b,x y\n2,x y,c d\n3,,e f\n")
    with record_file("out.csv", ["id", "summary"]) as write:
        for pair in (("3", "e f"), ("-1", "a b"), ("2", "c d")):
            write(dict(zip(("id", "summary"), pair, strict=True)))
    table = cli("--mode=score", "--reference=references.csv", "--decoded=out.csv", *flags).out
    assert table.count("100.00") == 9 and "3 examples" in table


def test_the_named_column_is_the_reference(cli):
    Path("a.csv").write_text("title,summary\na b,a c\n")
    flags = ["--mode=score", "--reference=a.csv", "--decoded=a.csv", "--summary_column=title"]
    assert cli(*flags).out.split()[5] == "50.00"


def test_neither_scoring_nor_the_report_imports_tensorflow(pytestconfig):
    path = Path(json_lines("output.jsonl", OUTPUT)).resolve()
    program = (
        "import sys, pgn_keras.evaluation.report, pgn_keras.cli.score as mode;"
        "mode.score(sys.argv[1], sys.argv[1:]); sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, path], cwd=pytestconfig.rootpath, check=True)


@pytest.mark.slow
def test_released_outputs_give_the_published_figures(scored, unpacked):
    outputs = unpacked("released_outputs")
    means = scored(outputs / "reference", outputs / "pointer-gen-cov")
    assert means == pytest.approx([39.53, 17.28, 36.38], abs=0.02)


def test_lead_three_on_real_articles(unpacked):
    documents = read_documents(str(unpacked("cnndm") / "test_*.bin"))
    scores = [score_summary(d.summary, lead_three(d.article.split())) for d in documents]
    assert np.mean(scores, axis=0) == pytest.approx([33.61, 13.68, 30.09], abs=0.02)
