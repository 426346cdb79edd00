"""The features that salience reads, the excerpt that it picks, and its place in training."""

import math
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.word_features import word_features, word_labels
from pgn_keras import Summarizer
from pgn_keras.layers.salience import TARGETS, WIDTH, Salience
from tests import small_models
from tests.commands import TINY, latest, write_pairs
from tests.small_models import PAIRS, encode

LIMIT = 12
STEMS = {
    "walk": "walk",
    "walked": "walk",
    "walks": "walk",
    "dog": "dog",
    "a": "a",
    ",": ",",
    ".": ".",
}
TEXT = st.lists(st.sampled_from(list(STEMS)), max_size=30)


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 2, autograph=False)
def describe(articles, summaries):
    words = tf.strings.split(articles)
    return word_features(words, LIMIT), word_labels(words, tf.strings.split(summaries), LIMIT)


def bigrams(stems):
    words = [stem for stem in stems if stem.isalpha()]
    return list(zip([None, *words], words, strict=False))


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4))
def test_features_count_the_whole_article_and_labels_the_summary(pairs):
    features, labels = describe(
        *([" ".join(text) for text in side] for side in zip(*pairs, strict=True))
    )
    for row, (article, summary) in enumerate(pairs):
        stems, wanted = ([STEMS[word] for word in text] for text in (article, summary))
        read = stems[:LIMIT]
        buckets = [int(2.5 * math.log2(1 + stems.count(stem)) + 0.01) for stem in read]
        assert features.buckets[row, : len(read), 3].numpy().tolist() == buckets
        assert features.stem[row, : len(read)].numpy().tolist() == [read.index(s) for s in read]
        assert not features.buckets[row, len(read) :].numpy().any()
        uses = labels.uses[row, : len(read)].numpy()
        assert uses[:, 0].tolist() == [wanted.count(stem) for stem in read]
        held = Counter(bigrams(wanted))
        is_word = np.array([stem.isalpha() for stem in read], bool)
        assert uses[is_word, 1].tolist() == [held[bigram] for bigram in bigrams(read)]
        assert labels.length[row] == len(bigrams(wanted))


def test_the_excerpt_is_the_best_whole_sentences_in_order():
    selector = small_models.build(salience=True).selector
    selector.excerpt_limit = 7
    sentence = np.repeat([0, 1, 2, 3], 3)[None].astype(np.int32)
    worth = np.array([1.0, -1.0, 3.0, 2.0], np.float32)[sentence]
    predicted = Salience(
        tf.repeat(worth[..., None], TARGETS, -1), tf.zeros([1]), tf.zeros([1, 12, WIDTH])
    )
    ids = tf.range(1, 13)[None]
    excerpt = selector.excerpt(ids, ids > 0, sentence, predicted)
    assert excerpt.ids.numpy().tolist() == [[7, 8, 9, 10, 11, 12, 0]]
    excerpt = selector.excerpt(ids, ids < 10, sentence, predicted)
    assert (excerpt.positions[0, :6].numpy().tolist(), int(excerpt.lengths[0])) == (
        [0, 1, 2, 6, 7, 8],
        6,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"recon": "idf", "coverage": True},
        {"recon": "sequence", "multi_hop": True, "decoder_attention": True},
    ],
    ids=str,
)
def test_it_trains_every_weight_beside_the_other_switches(settings):
    model = small_models.build(salience=True, **settings)
    measures, gradients = small_models.losses_and_gradients(model, encode(model, rows=4))
    assert {"salience_loss", "edge_loss", "recon_loss"} <= measures.keys()
    assert [path for path, gradient in gradients.items() if not gradient.any()] == []
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    alone, _ = small_models.losses_and_gradients(model, encode(model, PAIRS[2:]))
    for name, values in measures.items():
        assert float(values[2]) == pytest.approx(float(alone[name][0]), abs=1e-4)
        assert float(values[3]) == 0


def test_an_edge_does_not_see_the_words_beyond_it():
    edges = small_models.build(salience=True).selector.edges
    ids = tf.constant([[4, 5, 6, 7, 8], [4, 5, 9, 9, 9], [9, 9, 9, 7, 8]])
    opens, closes = (x.numpy() for x in edges(ids, tf.zeros_like(ids)))
    np.testing.assert_allclose(closes[0, :2], closes[1, :2], atol=1e-6)
    np.testing.assert_allclose(opens[0, 3:], opens[2, 3:], atol=1e-6)
    assert closes[0, 2] != closes[1, 2] and opens[0, 2] != opens[2, 2]


@pytest.mark.slow
def test_a_run_with_salience_resumes_exactly_and_summarizes(cli, eager):
    flags = [
        "--mode=train",
        f"--data_path={write_pairs('a.jsonl')}",
        *TINY,
        "--salience",
        "--dropout=0.2",
    ]
    cli(*flags, "--max_steps=2", "--exp_name=unbroken")
    cli(*flags, "--max_steps=1")
    cli("--mode=train", "--max_steps=2")
    unbroken, resumed = latest("runs/unbroken").arrays, latest("runs/default").arrays
    assert all(np.array_equal(array, resumed[name]) for name, array in unbroken.items())
    (result,) = Summarizer.load("runs/default", sentences=1).summarize(["Red cat. Blue dog."])
    assert result.summary in ("Red cat.", "Blue dog.")
