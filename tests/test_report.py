import dataclasses
import json

import numpy as np
import pytest

from pgn_keras import Summary
from pgn_keras.evaluation.report import ReportEntry, attention_visualizer_data, render_report
from pgn_keras.evaluation.rouge import Rouge

RESULT = Summary("story-1", "Zorvan won.", "zorvan won .", -1.0, True, [[0, 6]])
ENTRY = ReportEntry(
    text="Zorvan beat Quill,\n  and ZORVAN cheered all night.",
    result=RESULT,
    article_words=["Zorvan", "beat", "Quill", "and", "ZORVAN", "cheered"],
    unread_words=["all", "night"],
    summary_words=["zorvan", "won"],
    other_summary=None,
    attention=np.array([[0.7, 0, 0.3, 0, 0, 0], [0.1, 0.9, 0, 0, 0, 0]], np.float32),
    copy_attention=np.array([[0, 0, 0.5, 0, 0.5, 0], [0, 1, 0, 0, 0, 0]], np.float32),
    p_gen=np.array([0.2, 0.95], np.float32),
    source_idf=np.array([8, 3, 7, 0, 8, 4], np.float32),
    reference="Zorvan beat Quill.",
    rouge=Rouge(40.0, 12.345, 39.0),
)
MARKUP = '</script><script>window.ran=1</script>"><img src="missing.png">&lt;$style'


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report. Afterwards, checks that it made no request and raised no error."""
    path = tmp_path / "report.html"
    page = browser.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_entries(*entries, inner=True):
        path.write_text(render_report(entries), encoding="utf-8")
        page.goto(path.as_uri())
        for switch in page.locator(".inner > summary").all() if inner else []:
            switch.click()
        return page

    yield open_entries
    page.close()
    assert requests == [path.as_uri()]
    assert errors == []


def painted(page):
    """The article words that the browser draws filled, and those that it draws outlined."""
    return page.locator(".source span").evaluate_all(
        """words => [
            style => !style.backgroundColor.endsWith(", 0)"),
            style => style.outlineStyle !== "none",
        ].map(test => words.filter(w => test(getComputedStyle(w))).map(w => w.textContent))"""
    )


def test_it_opens_on_the_article_as_typed_beside_the_summary(open_report):
    result = dataclasses.replace(
        RESULT,
        summary="Zorvan won. Quill cheered.",
        spans=[[32, 39], [0, 11], [7, 17]],
        joined=["Quill cheered."],
        cut_short=True,
    )
    page = open_report(dataclasses.replace(ENTRY, result=result), inner=False)
    assert page.inner_text(".text") == ENTRY.text
    assert page.locator(".text mark").all_inner_texts() == ["Zorvan beat", " Quill", "cheered"]
    assert page.locator(".joined").all_inner_texts() == ["Quill cheered."]
    assert "cut this summary short" in page.inner_text("article")
    summary, text = (page.locator(part).bounding_box() for part in (".summary", ".text"))
    assert summary["x"] + summary["width"] <= text["x"] and summary["y"] == text["y"]
    assert not page.locator(".steps").is_visible()
    page.get_by_text("Attention, p_gen and coverage").click()
    assert page.locator(".steps").is_visible()


def test_pointing_lights_attended_and_copied_words_apart(open_report):
    page = open_report(ENTRY)
    page.get_by_role("button", name="zorvan").hover()
    assert painted(page) == [["Zorvan", "Quill"], ["ZORVAN"]]
    assert page.inner_text(".readout").splitlines() == [
        "“zorvan” · p_gen 0.20",
        "Attended to “Zorvan” 0.700, “Quill” 0.300",
        "Copied from “ZORVAN” 0.400",
    ]
    page.hover("h1")
    assert painted(page) == [["Zorvan", "beat", "Quill"], []]  # Coverage again.


def test_tabbing_lights_each_word_in_turn(open_report):
    page = open_report(ENTRY)
    page.keyboard.press("Tab")
    assert painted(page) == [["Zorvan", "Quill"], ["ZORVAN"]]
    page.keyboard.press("Tab")
    assert painted(page) == [["Zorvan", "beat"], []]
    assert "Not copied" in page.inner_text(".readout")


def test_a_word_lights_only_its_own_article(open_report):
    page = open_report(ENTRY, ENTRY)
    page.get_by_role("button", name="zorvan").last.hover()
    assert [a.locator(".copied").count() for a in page.locator("article").all()] == [0, 1]


def test_shows_idf_coverage_truncation_reference_and_rouge(open_report):
    page = open_report(ENTRY)
    page.get_by_label("IDF").check()
    assert painted(page)[0] == ["Zorvan", "beat", "Quill", "ZORVAN", "cheered"]
    word = page.locator(".source span").first
    word.hover()
    assert word.get_attribute("title") == "coverage 0.80, IDF 8.00"
    page.get_by_text("the model read 6 of 8 tokens").click()
    for text in ["story-1", "all night", "Zorvan won.", "Zorvan beat Quill.", "40.00", "12.35"]:
        assert text in page.inner_text("article")


def test_markup_in_any_field_is_text(open_report):
    words = {name: [MARKUP] * 2 for name in ["summary_words", "unread_words"]}
    texts = dict.fromkeys(["text", "other_summary", "reference"], MARKUP)
    texts["result"] = Summary(MARKUP, MARKUP, "", 0.0, False, [[3, 20]], [MARKUP])
    page = open_report(dataclasses.replace(ENTRY, article_words=[MARKUP] * 6, **words, **texts))
    page.click(".unread summary")
    page.locator(".steps button").first.hover()
    for part in [
        "h2",
        ".steps",
        ".readout",
        ".summary",
        ".reference",
        ".source",
        ".unread",
        ".text",
    ]:
        assert MARKUP in page.inner_text(part)
    assert page.locator("img, script").count() == 1
    assert page.evaluate("window.ran") is None


def test_a_model_that_cannot_copy(open_report):
    absent = dict.fromkeys(["copy_attention", "p_gen", "source_idf", "reference", "rouge"])
    page = open_report(dataclasses.replace(ENTRY, unread_words=[], **absent))
    page.get_by_role("button", name="zorvan").hover()
    assert painted(page) == [["Zorvan", "Quill"], []]
    assert page.get_by_label("IDF").is_disabled()
    for word in ["p_gen 0", "copied", "reference", "rouge", "truncated"]:
        assert word not in page.inner_text("article").lower()


def sized_entry(steps, length):
    attention = np.random.default_rng(0).random((steps, length))
    attention /= attention.sum(axis=1, keepdims=True)
    return dataclasses.replace(
        ENTRY,
        article_words=["word"] * length,
        summary_words=["word"] * steps,
        attention=attention,
        copy_attention=attention,
        p_gen=np.full(steps, 0.5),
        source_idf=np.ones(length),
    )


def test_empty_articles_and_summaries(open_report):
    page = open_report(sized_entry(0, 0), sized_entry(0, 3), sized_entry(1, 0))
    page.get_by_role("button", name="word").hover()
    assert page.get_by_text("The search wrote nothing.").count() == 2
    assert page.get_by_text("The article is empty.").count() == 2


def test_size_is_modest_even_for_flat_attention_and_a_huge_article():
    entry = dataclasses.replace(sized_entry(100, 400), unread_words=["word"] * 1_000_000)
    page = render_report([dataclasses.replace(entry, text="word " * 1_000_400)])
    assert len(page) < 135_000
    assert "(998,000 more)" in page


def test_attention_visualizer_data():
    entry = dataclasses.replace(
        ENTRY, unread_words=["<b>"], summary_words=["n't", "&lt;"], reference="<i> .\nb ."
    )
    assert json.loads(json.dumps(attention_visualizer_data(entry))) == {
        "article_lst": [*ENTRY.article_words, "&lt;b&gt;"],
        "decoded_lst": ["n't", "&amp;lt;"],
        "abstract_str": "&lt;i&gt; . b .",
        "attn_dists": ENTRY.attention.tolist(),
        "p_gens": ENTRY.p_gen.tolist(),
    }
    bare = attention_visualizer_data(dataclasses.replace(ENTRY, p_gen=None, reference=None))
    assert "p_gens" not in bare
    assert bare["abstract_str"] == ""
