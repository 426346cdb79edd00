"""Data in memory as a JSON Lines file, so that it is read as any other corpus is."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from data_pipeline.errors import UserError
from data_pipeline.files import atomic_file
from pgn_keras.storage.runs import missing_folders, remove_unless_run

_KINDS = "a path, a pandas DataFrame, a Hugging Face dataset, or an iterable of pairs or of dicts"


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


@contextlib.contextmanager
def as_file(data: Any, folder: Path) -> Iterator[str]:
    """The path of `data` within a run's `folder`, named by its contents.

    If the block fails before there is a run, or is refused, what this made is removed.
    """
    created = missing_folders(folder)
    with tempfile.TemporaryFile() as spool:
        spool.writelines(line.encode() + b"\n" for line in _lines(data))
        spool.seek(0)
        path = (
            folder
            / "prepared"
            / f"given-{hashlib.file_digest(spool, 'sha256').hexdigest()[:16]}.jsonl"
        )
        if is_new := not path.exists():
            spool.seek(0)
            with atomic_file(path) as file:
                shutil.copyfileobj(spool, file)
    try:
        yield str(path)
    except BaseException as error:
        if is_new and isinstance(error, UserError):
            path.unlink(missing_ok=True)
        remove_unless_run(created)
        raise


def _lines(data: Any) -> Iterator[str]:
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas knows its own null values.
        text = data.to_json(orient="records", lines=True, default_handler=str, date_format="iso")
        yield from filter(None, text.split("\n"))
        return
    if isinstance(data, Mapping):
        raise TypeError(f'the data must be {_KINDS}. Of several splits, give one: data["train"]')
    if not isinstance(data, Iterable):
        raise TypeError(f"the data must be {_KINDS}, not a {type(data).__name__}")
    for index, record in enumerate(data):
        if not isinstance(record, Mapping):
            if (
                isinstance(record, str | bytes)
                or not isinstance(record, Iterable)
                or len(pair := list(record)) != 2
            ):
                raise TypeError(f"record {index} is neither an (article, summary) pair nor a dict")
            record = {"article": pair[0], "summary": pair[1]}
        yield json.dumps(dict(record), default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)
