"""What TensorBoard shows."""

import contextlib
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector

from data_pipeline.files import atomic_file, write_text
from data_pipeline.tensorflow_files import as_os_errors
from pgn_keras.decoding.results import Result
from pgn_keras.models.interface import SummarizationModel

_SAMPLES = 4
_PROJECTED_WORDS = 5000


class Board:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer = tf.summary.create_file_writer(str(folder))

    def scalars(self, section: str, values: Mapping[str, float], step: int) -> None:
        with as_os_errors(self._folder), self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(f"{section}/{name}", value)
            self._writer.flush()

    def samples(self, results: Sequence[Result], step: int) -> None:
        with as_os_errors(self._folder), self._writer.as_default(step):
            for index, result in enumerate(results[:_SAMPLES]):
                text = f"summary:   {result.summary.tokens}\nreference: {result.reference}"
                # Indented, it is a code block: nothing in it is read as Markdown or HTML.
                tf.summary.text(f"samples/{index}", textwrap.indent(text, "    "))

    def embeddings(self, model: SummarizationModel) -> None:
        words = [unit.decode() for unit in model.codec.units[:_PROJECTED_WORDS].numpy()]
        write_text(self._folder / "words.tsv", "\n".join(words) + "\n")
        with atomic_file(self._folder / "embeddings.tsv") as file:
            np.savetxt(file, model.embedding.embeddings[: len(words)].numpy(), "%.4g", "\t")
        config = projector.ProjectorConfig()
        config.embeddings.add(
            tensor_name="embedding", tensor_path="embeddings.tsv", metadata_path="words.tsv"
        )
        projector.visualize_embeddings(str(self._folder), config)


def read_scalars(folder: Path) -> dict[str, dict[int, float]]:
    """Each tag's values by step. Of a step that a resumed run made again, the later one counts."""
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for path in sorted(folder.glob("events.*")):  # The time leads their names.
        with contextlib.suppress(tf.errors.DataLossError):  # A killed run leaves half a record.
            for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
                event = tf.compat.v1.Event.FromString(record)
                for value in event.summary.value:
                    if value.metadata.plugin_data.plugin_name == "scalars":
                        curves[value.tag][event.step] = float(tf.make_ndarray(value.tensor))
    return {tag: dict(sorted(curve.items())) for tag, curve in curves.items()}
