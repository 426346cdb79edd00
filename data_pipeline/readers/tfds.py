"""Corpora that TensorFlow Datasets builds."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin, make_document, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import one_line

_NEWSROOM_ADVICE = (
    "Fetch the corpus by hand from https://summari.es/download/ and put train.jsonl, "
    "dev.jsonl and test.jsonl in {folder}, or give those files to --data_path directly."
)


def read_tfds(name: str, split: str, options: ReadOptions) -> Iterator[Document]:
    """Builds the dataset now, if need be, and streams it later."""
    import tensorflow_datasets as tfds

    builder = _prepared_builder(name, split)
    origin = Origin(f"tfds:{name}:{split}", f"{name}:{split}")
    columns = require_columns(list(builder.info.features), options, origin.path)
    in_order = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
    dataset = builder.as_dataset(split, shuffle_files=False, read_config=in_order)

    def documents() -> Iterator[Document]:
        import tensorflow as tf

        try:
            for number, record in enumerate(dataset.as_numpy_iterator(), 1):
                fields = {column: _plain(record[column]) for column in columns.values()}
                yield make_document(fields, columns, origin, number)
        except tf.errors.OpError as error:
            raise UserError(f"{builder.data_dir} is damaged. Delete it to rebuild it.") from error

    return documents()


def tfds_files(name: str, split: str) -> list[Path]:
    """The shards that hold a split."""
    builder = _prepared_builder(name, split)
    return [Path(part.filename) for part in builder.info.splits[split].file_instructions]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _prepared_builder(name: str, split: str) -> Any:
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import registered
    from tensorflow_datasets.core.utils import gcs_utils

    # TFDS has no public switch for its look-ups of metadata on Google Cloud Storage.
    gcs_utils._is_gcs_disabled = True
    unknown = UserError(f"TensorFlow Datasets has no {name!r}. Try cnn_dailymail or newsroom.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise unknown
    try:
        # Unlike `tfds.builder`, this finds only installed code: it neither fetches community
        # builders nor imports the classes that a data folder's `features.json` names.
        builder = registered.imported_builder_cls(name)(data_dir=os.environ.get("TFDS_DATA_DIR"))
    except registered.DatasetNotFoundError:
        raise unknown from None
    except Exception as error:
        raise UserError(f"Cannot open tfds:{name}: {_cause(error)}") from error

    try:
        with redirect_stdout(sys.stderr):
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
    except Exception as error:  # Builders pass on whatever the network or a parser raised.
        raise UserError(f"Cannot build tfds:{name}: {_cause(error)}. {_advice(builder)}") from error
    try:
        builder.info.splits[split]
    except (KeyError, ValueError, AssertionError) as error:
        splits = ", ".join(map(str, builder.info.splits))
        raise UserError(f"tfds:{name} has no split {split!r}; it has {splits}.") from error
    return builder


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {one_line(error)[:200]}"


def _advice(builder: Any) -> str:
    folder = Path(builder.data_dir_root, "downloads", "manual")
    if builder.name == "newsroom":
        return _NEWSROOM_ADVICE.format(folder=folder)
    # Where two addresses share a file name, the later one is current.
    urls = {info.filename: url for url, info in (builder.url_infos or {}).items()}
    files = ", ".join(f"{name} ({url})" for name, url in list(urls.items())[:8]) or "its files"
    return f"Fetch {files} by hand into {folder}."
