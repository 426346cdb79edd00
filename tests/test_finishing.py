"""What happens to a summary after the search: tidying it, and finding its sources."""

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.tokenization import tokenize
from pgn_keras.decoding.finishing import finish
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.provenance import trace_sources
from pgn_keras.settings.config import Config

TEXTS = tf.TensorSpec([None], tf.string)


def finished(tokens, stopped=True, **settings):
    words, cut = finish(
        tf.strings.split(["", tokens]),
        tf.constant([False, stopped]),
        Length.of_each([Config(**settings)] * 2),
    )
    assert words[0].shape[0] == 0 and not cut[0]
    return b" ".join(words[1].numpy()).decode(), bool(cut[1])


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("new : a left . new : b is new : yes .", "a left . b is new : yes ."),
        ("he said `` go . we went .", "he said `` go . '' we went ."),
        ("go , '' he said .", "go , he said ."),
        ("`` a . b . ''", "`` a . b . ''"),
        ("`` he said ` no .", "`` he said ` no . ' ''"),
        ("the dogs ' toy ' broke .", "the dogs ' toy broke ."),
        ("a -lrb- b . c .", "a -lrb- b -rrb- . c ."),
    ],
)
def test_marks_are_paired_and_cnns_new_is_dropped(tokens, expected):
    assert finished(tokens) == (expected, False)


def test_a_limit_cuts_at_a_whole_sentence_and_says_so():
    assert finished("a b . c d", stopped=False) == ("a b .", True)
    assert finished("a b c", stopped=False) == ("a b c ...", True)
    assert finished("a , b . c d .", max_words=3) == ("a , b .", True)
    assert finished("a , b . c d .", max_words=4) == ("a , b . c d .", False)
    assert finished("a b c .", max_words=2) == ("a b ...", True)
    assert finished("a . b . c", stopped=False, sentences=2) == ("a . b .", False)


@tf.function(input_signature=[TEXTS], autograph=False)
def tidy(texts):
    return finish(
        tf.strings.split(texts), tf.zeros_like(texts, tf.bool), Length.of(Config(), texts)
    )[0]


@given(st.lists(st.sampled_from(["a", ".", "?", "``", "''", "-lrb-", "-rrb-", "new", ":"])))
def test_any_tokens_come_out_balanced_and_ended(tokens):
    words = [word.decode() for word in tidy([" ".join(["a", *tokens])]).values.numpy()]
    for pair in (["``", "''"], ["-lrb-", "-rrb-"]):
        marks = [word for word in words if word in pair]
        assert marks == pair * (len(marks) // 2)
    assert [word for word in words if word not in ("''", "-rrb-")][-1] in (".", "?", "...")


@tf.function(input_signature=[TEXTS, TEXTS], autograph=False)
def trace(summaries, articles):
    return trace_sources(tf.strings.split(summaries), tokenize(articles))


ARTICLE = "Zoë Lee, 40, sold the old mill in May. The mill burned down. Police said Lee was away."


@pytest.mark.parametrize(
    ("summary", "stretches", "joined"),
    [
        ("the mill burned down .", ["The mill burned down."], False),
        ("zoë lee sold the mill .", ["Zoë Lee", "sold the", "mill"], False),
        ("lee is away . mill burns .", ["Lee", "away.", "mill"], False),
        ("zoë lee burned down the old mill .", ["Zoë Lee", "burned down", "the old mill"], True),
        ("nothing here", [], False),
        ("", [], False),
    ],
)
def test_stretches_are_traced_and_joins_are_marked(summary, stretches, joined):
    spans, marked = trace(["a b c d e f g h i j k", summary], ["K j i.", ARTICLE])
    assert [ARTICLE[start:end] for start, end in spans[1].numpy() if start >= 0] == stretches
    assert marked[11:].numpy().tolist() == [joined] * len(summary.split())
