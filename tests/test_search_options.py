"""Rules of a user's own, alternatives and sampling."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from pgn_keras import Summarizer, UserError
from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.rules import FORBIDDEN, Rule
from tests import small_models
from tests.commands import ROOT, STORED, STORED_RUN, read_lines

ARTICLES = [record["article"] for record in read_lines(STORED / "expected.jsonl")[:2]]


class AtMostOnce(Rule):
    def __init__(self, pattern):
        self.pattern = pattern

    def start(self, search):
        self.matches = search.matching(self.pattern)
        return search.zeros(tf.bool)

    def costs(self, used, ids):
        return tf.where(used[..., None] & self.matches(ids), FORBIDDEN, 0.0)

    def advance(self, used, ids):
        return used | self.matches(ids)


def test_a_rules_state_follows_its_hypothesis(eager):
    model = small_models.build(beam_size=3, min_dec_steps=5, pointer_gen=False)
    small_models.variable(model, "generator/bias").assign_add(9 * np.eye(12)[5])  # "cat"
    ids, lengths = small_models.encode(model)[:2]
    free, ruled = (
        BeamSearch(model, model.config, rules=rules).search(ids, lengths).ids[0].numpy().tolist()
        for rules in ([], [AtMostOnce("cat")])
    )
    assert free.count(5) > 3 and ruled.count(5) == 1


def test_the_shortlist_holds_the_best_in_order_with_their_true_scores(eager):
    model = small_models.build(beam_size=4, n_best=4, attend_first=False, min_dec_steps=1)
    small_models.variable(model, "generator/bias").assign_add(3 * np.eye(12)[model.codec.stop_id])
    batch = small_models.encode(model)
    best, shortlist = BeamSearch(model, model.config).search_all(
        *batch[:2], Length.of(model.config, batch[0])
    )
    alone = BeamSearch(model, dataclasses.replace(model.config, n_best=1)).search(*batch[:2])
    np.testing.assert_array_equal(best.ids, alone.ids)
    np.testing.assert_array_equal(shortlist.ids[:, 0], best.ids)
    assert np.all(shortlist.stopped) and (np.diff(shortlist.mean_log_prob) < 0).all()
    ids, lengths = shortlist.ids[:, 3], shortlist.lengths[:, 3]
    targets = tf.where(tf.range(7) == lengths[:, None], model.codec.stop_id, ids)
    losses = model(
        batch._replace(target_ids=targets, target_lengths=lengths + 1)
    ).trace.token_losses
    np.testing.assert_allclose(
        -np.sum(losses, 1) / (lengths.numpy() + 2), shortlist.mean_log_prob[:, 3], atol=1e-4
    )


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_samples_follow_the_tempered_distribution(temperature):
    model = small_models.build(
        temperature=temperature, n_best=256, max_dec_steps=1, attend_first=False
    )
    ids, lengths = (x[:1] for x in small_models.encode(model)[:2])
    _, drawn = BeamSearch(model, model.config, compiled=False).search_all(
        ids, lengths, Length.of(model.config, ids)
    )
    words = np.where(drawn.stopped[0], model.codec.stop_id, drawn.ids[0, :, 0])
    start = tf.constant([[model.codec.start_id]])
    candidates, _ = model.step(*model.start(ids, lengths, 1, 1), start, tf.constant(0), 13)
    expected = tf.nn.softmax(candidates.log_probs[0, 0] / temperature)
    shares = np.bincount(words, minlength=13)[candidates.ids[0, 0]] / 256
    np.testing.assert_allclose(shares, expected, atol=0.07)


@pytest.mark.slow
def test_a_sample_depends_on_the_seed_and_not_on_the_batch(eager):
    def sample(articles, seed):
        summarizer = Summarizer.load(
            STORED_RUN, temperature=5.0, seed=seed, n_best=3, max_dec_steps=6
        )
        return [(r.summary, *r.alternatives) for r in summarizer.summarize(articles)]

    together = sample(ARTICLES, 1)
    assert len(set(together[0])) == 3
    assert together[1:] == sample(ARTICLES[1:], 1) != sample(ARTICLES[1:], 2)


@pytest.mark.parametrize(
    "option", [{"n_best": 2}, {"temperature": 1.0}, {"rules": [AtMostOnce("a")]}]
)
def test_the_extractive_style_refuses_what_it_would_ignore(option):
    with pytest.raises(UserError, match="makes no search"):
        Summarizer.pretrained(style="extractive", **option)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--temperature=1.5", "--copy_strictness=0.3"]])
def test_the_ready_model_writes_distinct_alternatives(cli, flags):
    cli(ROOT / "docs/article.txt", "--n_best=5", "--output=out.jsonl", *flags)
    (result,) = read_lines("out.jsonl")
    texts = [result["summary"], *result["alternatives"]]
    assert 3 <= len(texts) == len(set(texts)) <= 5
    assert all(text[0].isupper() or text[0] == '"' for text in texts)
