"""Files and folders that appear whole or not at all, and records stamped with a format version."""

import contextlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from data_pipeline.errors import UserError

_PARTIAL = ".partial-"
_LARGEST_RECORD = 2**20


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Writes beside `path`, and replaces it only once the block has ended well."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    with _partial(path) as partial:
        with partial.open("xb") as file:
            yield file
        _publish(partial, path)


@contextlib.contextmanager
def atomic_directory(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a new folder that becomes `path`, which must be absent or empty, when all is well.

    Only a `durable` folder's contents are sure to outlast a power cut, at a cost for each file.
    """
    path = path.resolve()
    with _partial(path) as partial:
        partial.mkdir()
        yield partial
        for entry in partial.rglob("*") if durable else ():
            _sync(entry)
        _publish(partial, path)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def expanded(path: str) -> str:
    """Shells leave the tilde in `--flag=~/name` alone."""
    return path if os.path.lexists(path) else os.path.expanduser(path)  # noqa: PTH111


def check_writable(folder: Path) -> None:
    """Tries to make a file in `folder` or, where that is still to be made, in what will hold it."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(prefix=_PARTIAL, dir=existing).close()
    except OSError as error:
        raise UserError(f"cannot write in {existing}: {error.strerror}") from error


def is_writable(folder: Path) -> bool:
    """A folder that its owner made read-only counts as such for root too."""
    try:
        check_writable(folder)
    except UserError:
        return False
    return bool(folder.stat().st_mode & 0o222)


def is_partial(path: Path) -> bool:
    return path.name.startswith(_PARTIAL)


def remove_partials(folder: Path) -> None:
    """Deletes what killed writers left in `folder`. The caller must be its only writer."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        remove(partial)


def remove(path: Path) -> None:
    """Deletes a file or a folder, which is renamed first so that no half of it stays in view."""
    if path.is_dir():
        shutil.rmtree(path.rename(_partial_name(path)))
    else:
        path.unlink(missing_ok=True)


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": version, **record}, indent=2) + "\n")


def read_record(
    path: Path, version: int, fields: Mapping[str, type], optional: Mapping[str, type] = {}
) -> dict[str, Any]:
    """Reads what `write_record` wrote, checking its version and the types of its `fields`."""
    try:
        with path.open("rb") as file:
            record = json.loads(file.read(_LARGEST_RECORD))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: it is not valid JSON") from error
    found = record.get("format_version") if isinstance(record, dict) else None
    if type(found) is int and found > version:
        raise UserError(
            f"{path} has format version {found}, newer than {version}; upgrade pgn-keras"
        )
    if found != version:
        raise UserError(f"{path} is damaged: it has no valid format_version")
    fields = {**fields, **{name: kind for name, kind in optional.items() if name in record}}
    for name, kind in fields.items():
        if type(record.get(name)) is not kind:
            raise UserError(f"{path} is damaged: {name!r} is missing or of the wrong type")
    return {name: record[name] for name in fields}


@contextlib.contextmanager
def _partial(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_name(path)
    try:
        yield partial
    except OSError as error:
        # A failed write names no file, and the partial's name would mean nothing to the user.
        if error.filename is None or str(error.filename).startswith(str(partial)):
            error.filename = str(path)
        raise
    finally:
        remove(partial)


def _partial_name(path: Path) -> Path:
    return path.with_name(f"{_PARTIAL}{uuid.uuid4().hex}")


def _publish(partial: Path, path: Path) -> None:
    _sync(partial)
    partial.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
