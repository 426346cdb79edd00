"""--fit_to_data: the lengths, the steps and the pace of validation that suit a corpus."""

import itertools
import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from data_pipeline.corpus import Corpus
from pgn_keras.settings.config import Config
from pgn_keras.settings.overrides import SCHEDULE, concessions

_SAMPLE = 4000
_LONGEST_SUMMARY = 300
_EPOCHS, _FINE_TUNING_EPOCHS = 15, 8
_FEWEST_STEPS = 60
# Two cores get through this many article tokens, or an eighth as many summary tokens, in about four
# minutes with the ready model.
_FINE_TUNING_WORK, _COST_OF_A_SUMMARY_TOKEN = 16_000_000, 8
_VALIDATIONS, _PATIENCE = 10, 3
_VALIDATION_EXAMPLES = 500

_log = logging.getLogger(__name__)


class Shape(NamedTuple):
    """Of an even sample of a corpus."""

    examples: int  # In all of it.
    article_tokens: np.ndarray
    summary_tokens: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        stride = math.ceil(corpus.examples / _SAMPLE)
        pairs = itertools.islice(corpus.features("article", "summary"), 0, None, stride)
        return cls(corpus.examples, *np.array([[len(text.split()) for text in p] for p in pairs]).T)


def fit(config: Config, explicit: Mapping[str, Any], shape: Shape, is_fine_tuning: bool) -> Config:
    """`config` holds the `explicit` settings already, and its source limit is the most to read."""
    chosen = _lengths(config, shape)
    fitted = _with(config, chosen, explicit)
    fitted = _with(fitted, _steps(fitted, shape, is_fine_tuning), explicit, SCHEDULE)
    pace = _validation(fitted, shape)
    fitted = _with(fitted, pace, explicit)
    names = [
        name for name in (*chosen, "max_steps", "eval_every", "patience") if name not in explicit
    ]
    _log.info(
        "Chosen from the data: %s. That is %.1f epochs.",
        " ".join(as_flag(name, getattr(fitted, name)) for name in names),
        fitted.max_steps * min(fitted.batch_size, shape.examples) / shape.examples,
    )
    return fitted


def as_flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={value}"


def _with(
    config: Config,
    chosen: Mapping[str, Any],
    explicit: Mapping[str, Any],
    scalable: tuple[str, ...] = (),
) -> Config:
    """What is `chosen` is inherited in its turn, and gives way to what is `explicit`."""
    values = vars(config) | {name: value for name, value in chosen.items() if name not in explicit}
    own = [name for name in scalable if name not in explicit]
    if own and "max_steps" not in explicit:
        values |= concessions(vars(config), {"max_steps": values["max_steps"]}, own)
    # The room between the two chosen limits is kept above an explicit minimum.
    inherited = values | {"min_dec_steps": chosen.get("min_dec_steps", config.min_dec_steps)}
    return Config(**values | concessions(inherited, explicit, own))


def _lengths(config: Config, shape: Shape) -> dict[str, int]:
    article = np.percentile(shape.article_tokens, 99)
    shortest, longest = np.percentile(shape.summary_tokens, [5, 95])
    most = min(_round_up(longest + 1, 10), _LONGEST_SUMMARY)  # The stop token counts.
    return {
        "max_enc_steps": min(max(_round_up(article, 32), 64), config.max_enc_steps),
        "max_dec_steps": most,
        "min_dec_steps": min(int(shortest), config.min_dec_steps, most // 2),
    }


def _steps(config: Config, shape: Shape, is_fine_tuning: bool) -> dict[str, int]:
    """A preset's own steps are the most that it is allowed."""
    per_epoch = math.ceil(shape.examples / config.batch_size)
    most, epochs = config.max_steps, _EPOCHS
    if is_fine_tuning:
        read = np.minimum(shape.article_tokens, config.max_enc_steps).mean()
        written = np.minimum(shape.summary_tokens, config.max_dec_steps).mean()
        work = config.batch_size * (read + _COST_OF_A_SUMMARY_TOKEN * written)
        most, epochs = int(_FINE_TUNING_WORK / work), _FINE_TUNING_EPOCHS
    return {"max_steps": min(_round_up(max(epochs * per_epoch, _FEWEST_STEPS), 10), most)}


def _validation(config: Config, shape: Shape) -> dict[str, int]:
    """Not within every epoch of a large corpus, where there is nothing yet to overfit."""
    per_epoch = math.ceil(shape.examples / config.batch_size)
    every = max(
        math.ceil(config.max_steps / _VALIDATIONS), min(per_epoch, config.max_steps // 4), 1
    )
    return {
        "eval_every": every,
        "eval_examples": _VALIDATION_EXAMPLES,
        "checkpoint_every": min(config.checkpoint_every, every),
        "patience": _PATIENCE,
    }


def _round_up(value: float, unit: int) -> int:
    return unit * math.ceil(value / unit)
