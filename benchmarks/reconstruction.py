"""What a run's embedding or IDF reconstruction loss is made of, at its last checkpoint. CSV."""

import argparse
import csv
import itertools
import operator
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.examples import open_documents, tokenize_documents
from data_pipeline.readers import ReadOptions
from pgn_keras.layers.reconstructors import weighted_mean
from pgn_keras.storage.checkpoints import WEIGHTS
from pgn_keras.storage.loading import load_model
from pgn_keras.storage.runs import Run

_BATCHES = 8


def diagnose(run: Run, data_path: str) -> dict[str, float]:
    """Means over the first batches of the data."""
    model = load_model(run, run.load_checkpoint("latest", WEIGHTS), {})
    config = model.config
    if config.recon not in ("embedding", "idf"):
        sys.exit(f"{run.folder} has no cosine loss; add --recon=idf to see the one it would have")
    bias = next(v for v in model.weights if v.path.endswith("combine/bias"))

    def mean(embeddings: tf.Tensor, mask: tf.Tensor, idf: tf.Tensor | None) -> tf.Tensor:
        weights = tf.cast(mask, tf.float32) * (1.0 if idf is None else idf)
        return weighted_mean(embeddings, weights)

    @tf.function(jit_compile=True, autograph=False)
    def probe(batch: Batch, reconstruction_alone: tf.Tensor) -> tuple[tf.Tensor, ...]:
        with tf.GradientTape() as tape:
            losses, trace = model(batch, training=True)
            own = losses.pop("recon_loss").total
            rest = tf.add_n([loss.total for loss in losses.values()])
            total = tf.where(reconstruction_alone, own, rest)
        gradients = tape.gradient(total, [weight.value for weight in model.trainable_weights])
        return (
            tf.linalg.global_norm(list(map(tf.convert_to_tensor, gradients))),
            mean(trace.source_embeddings, trace.source_mask, trace.source_idf),
            mean(trace.summary_embeddings, trace.summary_mask, trace.predicted_idf),
        )

    examples = tokenize_documents(open_documents(data_path, ReadOptions(split="validation")))
    usable = list(itertools.islice((e for e in examples if e.usable), _BATCHES * config.batch_size))
    encoded = model.batcher.encode(
        tf.constant([e.article for e in usable]), tf.constant([e.summary for e in usable])
    )
    batches = [
        tf.nest.map_structure(operator.itemgetter(slice(start, start + config.batch_size)), encoded)
        for start in range(0, len(usable) - config.batch_size + 1, config.batch_size)
    ]

    def measure(batch: Batch) -> dict[str, float]:
        rest = float(probe(batch, tf.constant(False))[0])
        own, source, summary = (x.numpy() for x in probe(batch, tf.constant(True)))
        others = np.roll(source, 1, 0)
        return {
            "loss": 1 - _mean_cosine(source, summary),
            "loss_on_another_article": 1 - _mean_cosine(others, summary),
            "loss_without_bias": 1 - _mean_cosine(source, summary - bias.numpy()),
            "cosine_between_articles": _mean_cosine(source, others),
            "gradient_share": float(own / (own + rest)),
        }

    rows = list(map(measure, batches))
    return {name: round(float(np.mean([row[name] for row in rows])), 5) for name in rows[0]}


def _mean_cosine(first: np.ndarray, second: np.ndarray) -> float:
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(np.mean(np.sum(first * second, 1) / norms))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reconstruction", description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--data", required=True, help="held-out articles with their summaries")
    parser.add_argument("--recon", choices=("embedding", "idf"), help="instead of each run's own")
    flags = parser.parse_args()
    settings = {"dropout": 0.0} | ({"recon": flags.recon} if flags.recon else {})
    rows = [
        {"run": folder.name, **diagnose(Run.open(folder, settings), flags.data)}
        for folder in flags.runs
    ]
    writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


if __name__ == "__main__":
    main()
