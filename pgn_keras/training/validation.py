"""Losses on held-out examples."""

import hashlib
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.examples import Example
from pgn_keras.models import SummarizationModel

_WINDOW = 512  # Examples sorted by length together.


class Evaluator:
    def __init__(self, model: SummarizationModel) -> None:
        config = self.config = model.config
        self._batcher = model.batcher
        self._rows = math.ceil(config.batch_size / config.accumulation_steps)
        texts = tf.TensorSpec([None], tf.string)
        self._encode = tf.function(self._batcher.encode, [texts, texts], autograph=False)

        def measure(batch: Batch) -> dict[str, tf.Tensor]:
            return model(batch, training=False).measures

        self._measure = tf.function(measure, jit_compile=True, autograph=False)

    def __call__(self, examples: Iterable[Example]) -> Iterator[tuple[Example, dict[str, float]]]:
        """Each example with its measures, in order. An unusable one has none."""
        examples = iter(examples)
        while window := list(itertools.islice(examples, _WINDOW)):
            usable = [example for example in window if example.usable]
            measured = iter(self._measure_all(usable) if usable else [])
            yield from ((example, next(measured) if example.usable else {}) for example in window)

    def _measure_all(self, examples: list[Example]) -> list[dict[str, float]]:
        encoded = self._encode(
            tf.constant([example.article for example in examples]),
            tf.constant([example.summary for example in examples]),
        )
        order = self._batcher.by_length(encoded).numpy()
        results: list[dict[str, float]] = [{} for _ in examples]
        for start in range(0, len(order), self._rows):
            chosen = order[start : start + self._rows]
            for name, values in self._measure(
                self._batcher.take(encoded, chosen, self._rows)
            ).items():
                for index, value in zip(chosen, values.numpy().tolist(), strict=False):
                    results[index][name] = value
        return results


class Means:
    """Running means of measures, with a digest of the examples and lengths behind them."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._config = evaluator.config
        self.count = 0
        self._sums: dict[str, float] = defaultdict(float)
        self._digest = hashlib.sha256(
            b"%d %d" % (self._config.max_enc_steps, self._config.target_limit)
        )

    def add(self, example: Example, measures: dict[str, float]) -> None:
        self.count += 1
        self._digest.update(b"\t%b\t%b" % (example.article, example.summary))
        for name, value in measures.items():
            self._sums[name] += value

    @property
    def values(self) -> dict[str, float]:
        return {name: total / self.count for name, total in self._sums.items()}

    @property
    def data_digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def selection_loss(self) -> float:
        """What the best checkpoint is chosen by. Reconstruction is a means, and is left out."""
        values = self.values
        coverage = self._config.cov_loss_wt * values.get("coverage_loss", 0.0)
        return values["loss"] + coverage + values.get("salience_loss", 0.0)

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.4f}" for name, value in self.values.items())
