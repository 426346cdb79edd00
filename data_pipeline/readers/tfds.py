"""Corpora that TensorFlow Datasets builds."""

import dataclasses
import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Columns, Origin, make_document, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import one_line

_NEWSROOM_ADVICE = (
    "Fetch the corpus by hand from https://summari.es/download/ and put train.jsonl, "
    "dev.jsonl and test.jsonl in {folder}, or give those files to --data_path directly."
)


def read_tfds(name: str, split: str, options: ReadOptions) -> Iterator[Document]:
    """Builds the dataset now, if need be, and streams it later."""
    import tensorflow_datasets as tfds

    builder, columns = _prepared_builder(name, split, options)
    origin = Origin(f"tfds:{name}:{split}", f"{name}:{split}")
    in_order = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
    dataset = builder.as_dataset(split, shuffle_files=False, read_config=in_order)

    def documents() -> Iterator[Document]:
        import tensorflow as tf

        try:
            for number, record in enumerate(dataset.as_numpy_iterator(), 1):
                fields = {column: _plain(record[column]) for column in columns.names}
                yield make_document(fields, columns, origin, number)
        except tf.errors.OpError as error:
            raise UserError(f"{builder.data_dir} is damaged. Delete it to rebuild it.") from error

    return documents()


def tfds_files(name: str, split: str, options: ReadOptions) -> list[Path]:
    """The shards that hold a split."""
    builder, _ = _prepared_builder(name, split, options)
    return [Path(part.filename) for part in builder.info.splits[split].file_instructions]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _prepared_builder(name: str, split: str, options: ReadOptions) -> tuple[Any, Columns]:
    """The columns are checked first, since a download can take hours."""
    import tensorflow_datasets as tfds

    builder = _builder(name)
    columns = _columns(builder, name, options)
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
    return builder, columns


def _builder(name: str) -> Any:
    """`name` may be `corpus/config`."""
    import tensorflow_datasets as tfds

    corpus, _, config = name.partition("/")
    installed = tfds.list_builders(with_community_datasets=False)
    if corpus not in installed or not re.fullmatch(r"([\w.-]+)?", config):
        raise UserError(f"TensorFlow Datasets has no {name!r}. Try cnn_dailymail or newsroom.")
    # Unlike `tfds.builder`, this runs only installed code: it neither fetches community builders
    # nor imports the classes that a data folder's `features.json` names.
    builder_class = tfds.builder_cls(corpus)
    if config and config not in builder_class.builder_configs:
        configs = ", ".join(list(builder_class.builder_configs)[:20]) or "none"
        raise UserError(f"tfds:{corpus} has no config {config!r}; it has {configs}.")
    try:
        return builder_class(config=config or None, data_dir=os.environ.get("TFDS_DATA_DIR"))
    except Exception as error:
        raise UserError(f"Cannot open tfds:{name}: {_cause(error)}") from error


def _columns(builder: Any, name: str, options: ReadOptions) -> Columns:
    """A builder's `supervised_keys` are its input and its target."""
    import tensorflow_datasets as tfds

    features, keys = builder.info.features, builder.info.supervised_keys or ()
    texts = [key for key in keys if isinstance(key, str)] if len(keys) == 2 else []
    named = (options.article_column, options.summary_column)
    if len(texts) == 2:
        pairs = zip(("article", "summary"), texts, strict=True)
        likely = tuple((role, key) for role, key in pairs if key not in named)
        options = dataclasses.replace(options, likely_columns=likely + options.likely_columns)
    columns = require_columns(list(features), options, f"tfds:{name}")
    for role, column in (("article", columns.article), ("summary", columns.summary)):
        feature = features[column] if column else None
        feature = feature.feature if isinstance(feature, tfds.features.Sequence) else feature
        if feature is not None and feature.np_dtype not in (str, bytes, object, np.str_):
            raise UserError(
                f"tfds:{name}: {column!r} is not text. Name another column with --{role}_column."
            )
    return columns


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
