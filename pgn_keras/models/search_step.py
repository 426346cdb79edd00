"""What passes between a model's `step` and the search."""

from typing import Any, NamedTuple

import tensorflow as tf


class Alignment(NamedTuple):
    """Where a model looked. The last two are None in a model that cannot copy."""

    attention: tf.Tensor  # [B, N, I]
    copy_attention: tf.Tensor | None = None  # [B, N, I]
    p_gen: tf.Tensor | None = None  # [B, N]


class Candidates(NamedTuple):
    """The best next words of each of K hypotheses, best first."""

    log_probs: tf.Tensor  # [B, K, C]
    ids: tf.Tensor  # [B, K, C]
    alignment: Alignment


class SearchState(NamedTuple):
    per_hypothesis: Any
    shared: Any = ()


def for_each_hypothesis(nest: Any, beam_size: int) -> Any:
    """[B, 1, ...] -> [B, K, ...] throughout a nest."""
    return tf.nest.map_structure(
        lambda x: tf.tile(x, [1, beam_size] + [1] * (x.shape.rank - 2)), nest
    )
