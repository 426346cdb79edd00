"""What a search finds, and how its tensors are indexed by article."""

from typing import Any, NamedTuple

import tensorflow as tf


class Found(NamedTuple):
    """The best hypothesis of each article."""

    ids: tf.Tensor  # [B, T], without the stop token
    lengths: tf.Tensor  # [B]
    mean_log_prob: tf.Tensor  # [B]
    mean_p_gen: tf.Tensor  # [B]: 1 in a model that cannot copy
    stopped: tf.Tensor  # [B] bool: the model ended it, and not a limit
    cost: tf.Tensor  # [B]: what the rules charged it


class Shortlist(NamedTuple):
    """The N best hypotheses of each article, best first. An empty place has no words."""

    found: Found  # [B, N, ...]
    scores: tf.Tensor  # [B, N]

    def offered(self, found: Found, scores: tf.Tensor) -> "Shortlist":
        both = tf.nest.map_structure(lambda *x: tf.concat(x, 1), self, Shortlist(found, scores))
        return pick(both, tf.math.top_k(both.scores, self.scores.shape[1]).indices)


def pick(nest: Any, places: tf.Tensor) -> Any:
    """Indexes the second axis of every tensor, article by article."""
    return tf.nest.map_structure(lambda x: tf.gather(x, places, axis=1, batch_dims=1), nest)


def by_row(condition: tf.Tensor, chosen: Any, otherwise: Any) -> Any:
    """Takes each article's rows from one nest or the other, by `condition` [B]."""

    def choose(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(condition, [-1] + [1] * (a.shape.rank - 1)), a, b)

    return tf.nest.map_structure(choose, chosen, otherwise)
