import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.codec import Role, WordCodec
from data_pipeline.vocabulary import STOP_ID
from pgn_keras.decoding import blocking
from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.models.search_step import Alignment, Candidates, SearchState
from pgn_keras.settings.config import Config
from tests import plain, small_models


def random_pairs(rng, count, shortest):
    words = [*small_models.WORDS, "zed", "qua", "bix"]
    return [(" ".join(rng.choice(words, rng.integers(shortest, 10))), "the") for _ in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"beam_size": 3, "min_dec_steps": 2, "coverage": True},
        {"beam_size": 1, "pointer_gen": False, "attend_first": False},
        {
            "beam_size": 4,
            "min_dec_steps": 4,
            "block_ngram": 2,
            "block_unk": True,
            "multi_hop": True,
        },
        {"beam_size": 3, "length_penalty": 0.9, "coverage_penalty": 2.0, "decoder_attention": True},
    ],
    ids=str,
)
def test_the_search_follows_the_plain_rules_on_random_models(settings):
    model = small_models.build(**settings)
    search, lengths = BeamSearch(model, model.config), set()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        for variable in model.trainable_weights:
            variable.assign(rng.normal(0, 0.8, variable.shape))
        stop = np.eye(model.codec.size)[STOP_ID]
        small_models.variable(model, "generator/bias").assign_add(stop * (seed - 1))
        batch = small_models.encode(model, random_pairs(rng, 3, 4))
        found = search.search(batch.source_ids, batch.source_lengths)
        for row, length in enumerate(batch.source_lengths):
            source = batch.source_ids[row, :length].numpy().tolist()
            tokens, mean_log_prob = plain.beam_search(plain.PlainModel(model), source)
            assert found.ids[row, : found.lengths[row]].numpy().tolist() == tokens
            assert float(found.mean_log_prob[row]) == pytest.approx(mean_log_prob, abs=1e-4)
            lengths.add(len(tokens))
    assert model.config.max_dec_steps in lengths and len(lengths) > 1  # Both ways of ending.


def test_an_article_shorter_than_the_minimum_gets_a_summary_no_longer_than_itself(eager):
    model = small_models.build(min_dec_steps=6)
    batch = small_models.encode(model, [("cat sat", ""), ("the cat sat on the mat .", "")], rows=3)
    found = BeamSearch(model, model.config).search(*batch[:2])
    short, long, empty = found.lengths.numpy()
    assert 1 <= short <= 2 and long >= 6 and empty == 0


def test_a_search_whose_every_word_is_blocked_returns_what_it_had(eager):
    model = small_models.build()
    config = dataclasses.replace(
        model.config, block_ngram=1, min_dec_steps=14, max_dec_steps=16, max_enc_steps=14
    )
    found = BeamSearch(model, config).search(tf.fill([1, 14], 5), tf.constant([14]))
    ids = found.ids[0, : found.lengths[0]].numpy().tolist()
    assert sorted(ids) == [i for i in range(model.codec.size) if i != STOP_ID]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 3))
def test_blocking_counts_words_and_not_pieces(tokens, n):
    roles = np.array(
        [Role.WORD, Role.WORD, Role.CONTINUATION, Role.CONTINUATION, Role.MARKER], np.int32
    )
    state, words = blocking.no_words(1, 1, 12), []
    for token in tokens:
        if roles[token] == Role.CONTINUATION and words:
            words[-1] += (token,)
        elif roles[token] != Role.MARKER:
            words.append((token,))
        ngrams = [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]
        expected = roles[token] != Role.MARKER and bool(ngrams) and ngrams[-1] in ngrams[:-1]
        ids, role = tf.constant([[token]]), tf.constant([[roles[token]]])
        assert bool(blocking.would_repeat(state, ids[..., None], role[..., None], n)) == expected
        state = blocking.append(state, ids, role)


@pytest.mark.parametrize(("length_penalty", "length"), [(0.0, 2), (0.95, 6)])
def test_with_a_length_penalty_poor_stops_do_not_end_the_search(eager, length_penalty, length):
    def step(memory, state, tokens, time, count):
        """Sure of a word for six steps and then of the stop, but never wholly."""
        ids = [[[4, STOP_ID, 5] if time < 6 else [STOP_ID, 4, 5]] * 2]
        log_probs = tf.math.log([[[0.9, 0.06, 0.04]] * 2])
        return Candidates(log_probs, tf.constant(ids), Alignment(tf.zeros([1, 2, 9]))), state

    model = SimpleNamespace(
        start=lambda *_: (None, SearchState(())),
        step=step,
        codec=WordCodec(small_models.VOCABULARY),
        weights=[],
    )
    config = Config(beam_size=2, min_dec_steps=1, max_dec_steps=9, length_penalty=length_penalty)
    found = BeamSearch(model, config).search(tf.fill([1, 9], 4), tf.constant([9]))
    assert found.ids[0, : found.lengths[0]].numpy().tolist() == [4] * length
