import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgn_keras.evaluation.bootstrap import confidence_intervals, paired_p_values
from pgn_keras.evaluation.rouge import score_summary
from pgn_keras.evaluation.statistics import lead_three, novel_ngram_counts, repeated_ngram_counts
from pgn_keras.evaluation.table import format_table


def test_scores_match_a_count_by_hand():
    # 5 and 4 words share 4 words, 1 of their 4 and 3 bigrams, and a subsequence of 3.
    scores = score_summary("a b c d e", "a b e c")
    assert scores == pytest.approx((100 * 8 / 9, 100 * 2 / 7, 100 * 6 / 9))


def test_rouge_l_matches_each_line_on_its_own():
    assert score_summary("a b\nc d", "c d\na b").rougeL == 100
    assert score_summary("a b c d", "c d a b").rougeL == 50


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Running", "runs", True),
        ("went", "goes", True),
        ("geese", "gooses", False),  # An irregular form's base is not stemmed again.
        ("ran", "run", False),  # Words of three letters stay as they are.
        ("caf\u00e9", "cafe\u0301", True),
        ("কাল", "কল", False),  # A vowel sign is part of its word.
    ],
)
def test_stemming(one, other, alike):
    assert score_summary(one, other).rouge1 == (100 if alike else 0)


@pytest.mark.parametrize("text", ["আমি বাংলায় গান গাই ।", "Кошка сидит дома .", "猫 在 家 。"])
def test_identical_texts_score_100_in_any_script(text):
    assert score_summary(text, text) == (100, 100, 100)


@pytest.mark.parametrize("text", ["", " \n ", "... !?"])
def test_texts_without_words_score_0(text):
    for pair in [(text, text), (text, "some words"), ("some words", text)]:
        assert score_summary(*pair) == (0, 0, 0)


@given(st.text("ab éж.\n"), st.text("ab éж.\n"))
def test_scores_are_bounded_and_ngram_scores_symmetric(one, other):
    scores = score_summary(one, other)
    assert 0 <= scores.rougeL <= scores.rouge1 + 1e-9 <= 100 + 1e-9
    assert scores[:2] == pytest.approx(score_summary(other, one)[:2])


def test_intervals_match_the_normal_approximation_and_repeat():
    scores = np.random.default_rng(1).normal([40, 20, 30], [10, 5, 1], size=(500, 3))
    error = scores.std(axis=0) / np.sqrt(len(scores))
    intervals = confidence_intervals(scores)
    in_errors = (intervals - scores.mean(axis=0)[:, None]) / error[:, None]
    np.testing.assert_allclose(in_errors, [[-1.96, 1.96]] * 3, atol=0.2)
    np.testing.assert_array_equal(intervals, confidence_intervals(scores))


def test_p_values_match_a_two_sided_paired_z_test():
    random = np.random.default_rng(2)
    baseline = random.normal(40, 100, size=(400, 3))  # Its spread would drown an unpaired test.
    noise = random.normal(size=(400, 3))
    noise = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    system = baseline + noise + np.array([1.0, -1.96, 6.0]) / np.sqrt(400)
    np.testing.assert_allclose(paired_p_values(baseline, system), [0.317, 0.05, 0], atol=0.025)


def test_equal_systems_and_single_examples_are_never_significant():
    scores = np.random.default_rng(3).uniform(0, 50, size=(30, 3))
    assert paired_p_values(scores, scores).tolist() == [1, 1, 1]
    assert paired_p_values(scores[:1], scores[:1] + 20).tolist() == [1, 1, 1]


def test_table_compares_later_systems_with_the_first():
    first = np.tile([30.0, 10.0, 25.0], (20, 1))
    systems = {"old": first, "new": first + np.array([1.5, 0, -2])}
    lines = [" ".join(line.split()) for line in format_table(systems).splitlines()]
    assert "old 30.00 [30.00, 30.00] 10.00 [10.00, 10.00] 25.00 [25.00, 25.00]" in lines
    assert "new +1.50 (p < 0.001) +0.00 (p = 1.000) -2.00 (p < 0.001)" in lines
    assert "(p " not in format_table(systems, compare=False)


def test_lead_three():
    assert lead_three(["a", ".", "b", "!", "c", ",", "d", "?", "e", "."]) == "a .\nb !\nc , d ?"
    assert lead_three(["no", "stop"]) == "no stop"
    assert lead_three([]) == ""


def test_ngram_counts():
    article, summary = ["The", "cat", "sat", "down"], ["the", "cat", "ran", "the", "cat"]
    assert novel_ngram_counts(article, summary, 1) == (1, 5)
    assert novel_ngram_counts(article, summary, 2) == (2, 4)
    assert repeated_ngram_counts(summary, 2) == (1, 4)
    assert novel_ngram_counts(article, summary, 6) == repeated_ngram_counts([], 1) == (0, 0)
