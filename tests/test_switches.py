"""Every pair of switches that may go together trains a step and decodes."""

import itertools
import math

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.errors import UserError
from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.settings.config import Config
from pgn_keras.training.step import TrainStep
from tests import small_models

SWITCHES = {
    "model": ["pgn", "leafnats", "presumm"],
    "recon": ["none", "sequence", "embedding", "idf", "words"],
    "optimizer": ["adam", "adagrad"],
    "precision": ["float32", "mixed_bfloat16"],
    "dropout": [0.0, 0.2],
    "label_smoothing": [0.0, 0.1],
    **{
        name: [False, True]
        for name in ("pointer_gen", "coverage", "decoder_attention", "multi_hop", "tie_embeddings")
    },
}


def is_valid(settings):
    try:
        Config.create(dict(settings))
    except UserError:
        return False
    return True


def pairwise_cover():
    choices = [[(name, value) for value in values] for name, values in SWITCHES.items()]
    pairs = {
        c: set(itertools.combinations(c, 2)) for c in itertools.product(*choices) if is_valid(c)
    }
    uncovered = set().union(*pairs.values())
    while uncovered:
        best = max(pairs, key=lambda combination: len(pairs[combination] & uncovered))
        uncovered -= pairs[best]
        yield dict(best)


@pytest.mark.parametrize(
    "settings",
    list(pairwise_cover()),
    ids=lambda s: "-".join(k if v is True else str(v) for k, v in s.items() if v),
)
def test_a_step_and_a_search(settings, request, eager):
    if settings["model"] == "presumm":
        settings = {**settings, "bert": request.getfixturevalue("tiny_bert")}
    model = small_models.build(
        scale=0.2, batch_size=3, beam_size=2, lr=0.01, warmup_steps=0, **settings
    )
    batch, before = small_models.encode(model), model.embedding.embeddings.numpy()
    measures = TrainStep(model, tf.distribute.get_strategy())(batch, 1)
    assert all(map(math.isfinite, measures.values()))
    assert ("recon_loss" in measures) == (settings["recon"] != "none")
    assert ("coverage_loss" in measures) == settings["coverage"]
    assert (model.embedding.embeddings.numpy() != before).any()
    found = BeamSearch(model, model.config).search(*batch[:2])
    assert np.all((found.mean_log_prob < 0) & (found.mean_log_prob > -20))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--multi_hop", "--nopointer_gen"], ["--multi_hop", "--nopointer_gen"]),
        (["--model=leafnats", "--coverage"], ["--coverage", "leafnats"]),
        (["--model=leafnats", "--coverage_from_step=0"], ["--coverage_from_step", "leafnats"]),
        (["--model=presumm", "--pointer_gen"], ["--pointer_gen", "presumm"]),
        (["--model=presumm", "--pretrained_embeddings=x"], ["--pretrained_embeddings", "presumm"]),
        (["--label_smoothing=0.1"], ["--label_smoothing", "--nopointer_gen"]),
        (["--recon=words", "--nopointer_gen"], ["--recon=words", "--pointer_gen"]),
        (["--lr=0.15"], ["--optimizer=adagrad"]),
    ],
)
def test_an_invalid_combination_is_refused_by_name(cli, tmp_path, flags, named):
    error = cli("--mode=train", *flags, fails=True).error
    assert all(name in error for name in named)
    assert not list(tmp_path.iterdir())
