"""What validation chooses, given made-up scores."""

import types

import numpy as np
import pytest

from pgn_keras.api.commands import read_preset
from pgn_keras.settings.config import Config
from pgn_keras.training.tuning import Tuner, better_style

NOISE = np.tile([[-10.0], [10.0]], [50, 3])


def tuned(rouge, words=lambda config: 20, explicit=(), **settings):
    """`rouge` and `words` say how a configuration does, beside references of 20 words."""

    def try_out(config, _):
        scores = rouge(config) + NOISE * (config.style == "abstractive")
        return types.SimpleNamespace(
            config=config, scores=scores, words=words(config), reference_words=20
        )

    config = Config.create(read_preset("cpu") | settings)
    return better_style(
        Tuner(types.SimpleNamespace(try_out=try_out), [], explicit).styles(config)
    ).config


@pytest.mark.parametrize(
    ("lead", "style"), [(-3, "extractive"), (1, "extractive"), (3, "abstractive")]
)
def test_the_abstractive_style_has_to_lead_by_more_than_noise(lead, style):
    assert tuned(lambda config: 30 + lead * (config.style == "abstractive")).style == style


@pytest.mark.parametrize(("gain", "strictness"), [(0.5, 1.0), (4, 0.0)])
def test_copying_is_loosened_only_for_a_clear_gain(gain, strictness):
    def rouge(config):
        return 0 if config.style == "extractive" else 30 + gain * (1 - config.copy_strictness)

    assert tuned(rouge).copy_strictness == strictness
    assert tuned(rouge, explicit=["copy_strictness"]).copy_strictness == 1
    assert tuned(rouge, fit_to_data=False).copy_strictness == 1


def test_lengths_are_brought_near_the_references():
    def words(config):
        return (
            30 * config.length_scale
            if config.style == "extractive"
            else max(config.min_dec_steps, 9)
        )

    assert words(tuned(lambda config: 30, words)) == pytest.approx(20, rel=0.1)
    searched = tuned(lambda config: 30 * (config.style == "abstractive"), words)
    assert words(searched) == pytest.approx(20, rel=0.2)


def test_a_style_that_cannot_be_short_enough_loses_a_tie():
    chosen = tuned(lambda config: 30, lambda config: 40 if config.style == "extractive" else 20)
    assert chosen.style == "abstractive"
