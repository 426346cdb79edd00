"""Results on their way out, in the format that the name of their file gives."""

import contextlib
import csv
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from xopen import xopen

from data_pipeline.errors import UserError
from data_pipeline.files import atomic_file
from data_pipeline.readers.formats import (
    COMPRESSION_SUFFIXES,
    FOREIGN_SUFFIXES,
    Format,
    format_of,
    suffix_of,
)

Record = dict[str, Any]
Write = Callable[[Record], object]

_WRITTEN = (None, Format.JSONL, Format.JSON, Format.CSV, Format.TSV, Format.TEXT, Format.LINES)
_NOT_WRITTEN = (*FOREIGN_SUFFIXES, ".html", ".htm", ".xml", ".yaml", ".yml", ".npy", ".npz")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")


def is_standard_output(path: str) -> bool:
    """`-`, or any other name for where standard output leads."""
    with contextlib.suppress(OSError, ValueError):
        return path == "-" or os.path.samestat(Path(path).stat(), os.fstat(sys.stdout.fileno()))
    return False


def beside(*outputs: str) -> TextIO:
    """Where to print for people, so that it is not mixed into any of these outputs."""
    return sys.stderr if any(map(is_standard_output, filter(None, outputs))) else sys.stdout


def check_record_suffix(path: str) -> None:
    if format_of(path) not in _WRITTEN or suffix_of(path) in _NOT_WRITTEN:
        raise UserError(
            f"cannot write {suffix_of(path)} files; end {path} in .jsonl, .json, .csv, .tsv or .txt"
        )


@contextlib.contextmanager
def text_file(path: str) -> Iterator[TextIO]:
    """UTF-8, compressed as the suffix says. A file appears whole or not at all."""
    suffix = Path(path).suffix.lower()
    with contextlib.ExitStack() as stack:
        if piped := is_standard_output(path):
            sys.stdout.flush()
        file: Any = sys.stdout.buffer if piped else stack.enter_context(atomic_file(Path(path)))
        if suffix in COMPRESSION_SUFFIXES:
            file = stack.enter_context(xopen(file, "wb", threads=0, format=suffix[1:]))
        text = io.TextIOWrapper(file, "utf-8", "replace", newline="", line_buffering=piped)
        try:
            yield text
        finally:
            text.detach()  # This flushes it. Closing the file is for its owner.


@contextlib.contextmanager
def record_file(path: str, fields: Sequence[str]) -> Iterator[Write]:
    """A function that writes a record to `path`, or nowhere if that is empty.

    A table has `fields` as its columns. An unknown suffix, or none, gives JSON Lines.
    """
    if not path:
        yield lambda _: None
        return
    with text_file(path) as file:
        match format_of(path):
            case Format.CSV | Format.TSV as format_:
                yield _table(file, fields, "," if format_ is Format.CSV else "\t")
            case Format.TEXT | Format.LINES if "summary" in fields:
                yield lambda record: file.write(" ".join(record["summary"].splitlines()) + "\n")
            case Format.JSON:
                file.write("[")
                commas = iter([""])
                yield lambda record: file.write(f"{next(commas, ',')}\n{_json(record)}")
                file.write("\n]\n")
            case _:
                yield lambda record: file.write(f"{_json(record)}\n")


def as_inert_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_inert_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _table(file: TextIO, fields: Sequence[str], delimiter: str) -> Write:
    def cell(value: object) -> object:
        if isinstance(value, list):
            return _json(value)
        return as_inert_cell(value) if isinstance(value, str) else value

    # Without the byte-order mark, Excel would read the file in the machine's code page.
    file.write(f"\ufeff{delimiter.join(fields)}\r\n")
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    return lambda record: writer.writerow(cell(record.get(field)) for field in fields)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
