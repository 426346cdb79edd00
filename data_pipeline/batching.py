"""Tokenized pairs to padded batches, shuffled and bucketed by length."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from data_pipeline.codec import Codec
from data_pipeline.corpus import SHARD_EXAMPLES, Corpus, parse_records
from data_pipeline.word_features import first_tokens, word_features, word_labels

_OPEN_SHARDS = 16
_WINDOW_EXAMPLES = 512
_FEWEST_WINDOW_BATCHES = 8
_NARROWEST = 128
_SHARE_WORTH_A_WIDTH = 0.25


class Batch(NamedTuple):
    """Ids are extended, and 0 on padding. Examples of length 0 fill out a short batch."""

    source_ids: tf.Tensor  # [B, I]
    source_lengths: tf.Tensor  # [B]
    target_ids: tf.Tensor  # [B, T]
    target_lengths: tf.Tensor  # [B]
    salience: tuple[Any, ...] = ()  # (WordFeatures, WordLabels), for a model that has salience


def source_widths(limit: int) -> list[int]:
    """The limit, its half, its quarter...: XLA compiles each."""
    half = math.ceil(limit / 2)
    return [limit, *(source_widths(half) if half >= _NARROWEST else [])]


def padded_width(length: tf.Tensor, limit: int) -> tf.Tensor:
    """Rounds a source's length up to one of the `source_widths`."""
    width = tf.fill(tf.shape(length), limit)
    for narrower in source_widths(limit)[1:]:
        width = tf.where(length <= narrower, narrower, width)
    return width


@dataclass(frozen=True)
class Batcher:
    codec: Codec
    source_limit: int
    target_limit: int
    salience: bool = False
    narrows: bool = True  # Whether short sources get narrower batches.

    def encode(self, articles: tf.Tensor, summaries: tf.Tensor) -> Batch:
        """[N] tokenized articles and summaries -> N examples, padded to the limits."""
        salience: tuple[Any, ...] = ()
        if self.salience:  # Its counts are over the whole article.
            words = tf.strings.split(articles)
            salience = (
                word_features(words, self.source_limit),
                word_labels(words, tf.strings.split(summaries), self.source_limit),
            )
        else:
            words = tf.strings.split(articles, " ", self.source_limit)
        source, target = self.codec.encode_pair(
            words, summaries, self.source_limit, self.target_limit
        )
        return Batch(
            source.to_tensor(shape=[None, self.source_limit]),
            tf.cast(source.row_lengths(), tf.int32),
            target.to_tensor(shape=[None, self.target_limit]),
            tf.cast(target.row_lengths(), tf.int32),
            salience,
        )

    def widths(self, examples: Batch) -> tf.Tensor:
        """[N]: what each source is padded to. A few short ones do not repay a compilation."""
        own = padded_width(examples.source_lengths, self.source_limit)
        ranked = tf.sort(own)
        rank = tf.cast(_SHARE_WORTH_A_WIDTH * tf.cast(tf.size(own), tf.float32), tf.int32)
        return tf.maximum(own, ranked[rank])

    def take(self, examples: Batch, indices: tf.Tensor, rows: int) -> Batch:
        """The examples at `indices`, filled out to `rows` and cut to their `widths`."""

        def select(column: tf.Tensor) -> tf.Tensor:
            filling = [[0, rows - tf.size(indices)]] + [[0, 0]] * (column.shape.rank - 1)
            return tf.ensure_shape(
                tf.pad(tf.gather(column, indices), filling), [rows, *column.shape[1:]]
            )

        batch = tf.nest.map_structure(select, examples)
        if not self.narrows:
            return batch
        width = tf.reduce_max(tf.gather(self.widths(examples), indices))
        return batch._replace(
            source_ids=batch.source_ids[:, :width], salience=first_tokens(batch.salience, width)
        )

    def by_length(self, examples: Batch) -> tf.Tensor:
        """An order in which neighbours waste little on padding."""
        keys = self.widths(examples) * (self.target_limit + 1) + examples.target_lengths
        return tf.argsort(keys, stable=True)

    def epoch(self, corpus: Corpus, batch_size: int, seed: int) -> tf.data.Dataset:
        """Every example once, in batches of one shape. Each pass has another order."""
        epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        batcher = dataclasses.replace(self, narrows=False)
        stream = batcher.training_batches(
            corpus, batch_size, batch_size, seed, epochs=epochs.map(lambda number: number % 2**20)
        )
        count = tf.data.experimental.assert_cardinality(math.ceil(corpus.examples / batch_size))
        return stream.map(lambda batch, _: batch).apply(count)

    def training_batches(
        self,
        corpus: Corpus,
        batch_size: int,
        rows: int,
        seed: int,
        position: int = 0,
        epochs: tf.data.Dataset | None = None,
    ) -> tf.data.Dataset:
        """A stream of (batch, the position after it), the same for the same `seed`.

        Every epoch holds every example once. A position counts examples from the start of
        training, and reaching one costs only the reading of records, not their encoding.
        The stream is endless, unless it is given the numbers of its `epochs`.
        """
        window_batches = max(_WINDOW_EXAMPLES // batch_size, _FEWEST_WINDOW_BATCHES)
        first_epoch, offset = divmod(position, corpus.examples)
        first_window, first_batch = divmod(offset // batch_size, window_batches)

        def shuffle(values: tf.Tensor, epoch: tf.Tensor, purpose: tf.Tensor | int) -> tf.Tensor:
            # Unlike `Dataset.shuffle`, this depends on no global seed and on nothing read before.
            return tf.random.experimental.stateless_shuffle(values, [seed + epoch * 2**31, purpose])

        @tf.autograph.experimental.do_not_convert
        def windows(epoch: tf.Tensor) -> tf.data.Dataset:
            def shuffled_shard(index: tf.Tensor) -> tf.data.Dataset:
                whole = tf.data.TFRecordDataset(tf.gather(corpus.shards, index)).batch(
                    SHARD_EXAMPLES
                )
                return whole.map(lambda records: shuffle(records, epoch, -2 - index)).unbatch()

            shards = shuffle(tf.range(len(corpus.shards), dtype=tf.int64), epoch, -1)
            shuffled = tf.data.Dataset.from_tensor_slices(shards).interleave(
                shuffled_shard, _OPEN_SHARDS
            )
            numbered = shuffled.batch(window_batches * batch_size).enumerate()
            skipped = tf.where(epoch == first_epoch, tf.constant(first_window, tf.int64), 0)
            return numbered.skip(skipped).map(lambda window, records: (epoch, window, records))

        @tf.autograph.experimental.do_not_convert
        def encode(
            epoch: tf.Tensor, window: tf.Tensor, records: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            return epoch, window, self.encode(*parse_records(records, "article", "summary"))

        @tf.autograph.experimental.do_not_convert
        def batches(epoch: tf.Tensor, window: tf.Tensor, examples: Batch) -> tf.data.Dataset:
            order = self.by_length(examples)
            starts = shuffle(tf.range(0, tf.size(order), batch_size), epoch, window)

            def batch(index: tf.Tensor, start: tf.Tensor) -> tuple[Batch, tf.Tensor]:
                done = tf.minimum(
                    (window * window_batches + index + 1) * batch_size, corpus.examples
                )
                chosen = order[start : start + batch_size]
                return self.take(examples, chosen, rows), epoch * corpus.examples + done

            return tf.data.Dataset.from_tensor_slices(starts).enumerate().map(batch)

        epochs = tf.data.Dataset.counter(first_epoch) if epochs is None else epochs
        encoded = epochs.flat_map(windows).map(encode).prefetch(1)
        options = tf.data.Options()
        options.autotune.enabled = False  # Its tuning thread would compete with the step.
        return encoded.flat_map(batches).skip(first_batch).prefetch(4).with_options(options)
