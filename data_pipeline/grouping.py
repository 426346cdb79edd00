"""Finds equal words and neighbours among the flat tokens of a batch of texts."""

from typing import Any

import tensorflow as tf


def number_pairs(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[S], [S] integers of at least -1 -> [S] int32, equal where both are, from 0 by appearance."""
    keys = tf.cast(first, tf.int64) * 2**32 + tf.cast(second, tf.int64)
    return tf.unique(keys).idx


def group_sizes(groups: tf.Tensor, counted: tf.Tensor | None = None) -> tf.Tensor:
    """[S]: how many tokens share each one's group, or how many of those are `counted`."""
    ones = tf.ones_like(groups) if counted is None else tf.cast(counted, tf.int32)
    return tf.gather(tf.math.unsorted_segment_sum(ones, groups, _count(groups)), groups)


def group_minimum(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """[S]: the least value in each token's group."""
    return tf.gather(tf.math.unsorted_segment_min(values, groups, _count(groups)), groups)


def _count(groups: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(groups), 0) + 1


def group_maximum(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    return -group_minimum(-values, groups)


def rank_in_group(groups: tf.Tensor) -> tf.Tensor:
    """[S]: how many earlier tokens are in each one's group."""
    place = tf.math.invert_permutation(tf.argsort(groups, stable=True))
    return place - group_minimum(place, groups)


def shifted(values: tf.Tensor, rows: tf.Tensor, offset: int, beyond: object) -> tf.Tensor:
    """[S]: the value `offset` tokens on, or `beyond` where that leaves the token's row."""
    place = tf.range(tf.size(rows)) + offset
    nearest = tf.clip_by_value(place, 0, tf.size(rows) - 1)
    inside = tf.equal(place, nearest) & tf.equal(tf.gather(rows, nearest), rows)
    return tf.where(inside, tf.gather(values, nearest), tf.constant(beyond, values.dtype))


def positions(rows: tf.RaggedTensor) -> tf.Tensor:
    """[S] int32: each flat value's place in its row."""
    starts = tf.gather(tf.cast(rows.row_starts(), tf.int32), rows.value_rowids())
    return tf.range(tf.size(starts)) - starts


def padded(rows: tf.RaggedTensor, nest: Any, width: int | None = None) -> Any:
    """Every [S, ...] of a nest, flat as `rows` is -> [B, width, ...], cut or filled with zeros.

    The default width is that of the longest row, and at least 1.
    """
    starts, lengths = (
        tf.cast(x, tf.int32)[:, None] for x in (rows.row_starts(), rows.row_lengths())
    )
    place = tf.range(width or tf.maximum(tf.reduce_max(lengths), 1))
    index = tf.where(place < lengths, starts + place + 1, 0)

    def pad(values: tf.Tensor) -> tf.Tensor:
        zero = tf.zeros([1, *values.shape[1:]], values.dtype)
        return tf.gather(tf.concat([zero, values], 0), index)

    return tf.nest.map_structure(pad, nest)


class Segments:
    """Runs of the S flat tokens, such as sentences, given by where each starts."""

    def __init__(self, starts: tf.Tensor) -> None:
        self.starts = starts
        self.index = tf.cumsum(tf.cast(starts, tf.int32)) - 1  # [S]: the number of its run
        self.heads = tf.cast(tf.where(starts)[:, 0], tf.int32)  # Each run's first token.
        self._splits = tf.concat([self.heads, [tf.size(starts)]], 0)
        self.first = tf.gather(self.heads, self.index)  # [S]
        self.last = tf.gather(self._splits, self.index + 1) - 1  # [S]

    def rows(self, values: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_splits(values, self._splits, validate=False)

    def so_far(self, flags: tf.Tensor) -> tf.Tensor:
        """[S]: how many of the run's tokens are flagged, up to and with this one."""
        ones = tf.cast(flags, tf.int32)
        running = tf.cumsum(ones)
        return running - tf.gather(running - ones, self.first)

    def to_come(self, flags: tf.Tensor) -> tf.Tensor:
        """[S]: how many are flagged after this one."""
        running = tf.cumsum(tf.cast(flags, tf.int32))
        return tf.gather(running, self.last) - running

    def any(self, flags: tf.Tensor) -> tf.Tensor:
        """[S]: whether any token of the run is flagged."""
        return tf.gather(self.so_far(flags), self.last) > 0


def latest(flags: tf.Tensor) -> tf.Tensor:
    """[S]: the place of the last flagged token up to and with this one, or -1."""
    places = tf.concat([[-1], tf.cast(tf.where(flags)[:, 0], tf.int32)], 0)
    return tf.gather(places, tf.cumsum(tf.cast(flags, tf.int32)))
