"""Reads the table of an experiment: a TOML file whose rows hold flags."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from data_pipeline.errors import UserError

TABLES = Path(__file__).with_name("tables")

_ROW_NAME = re.compile(r"\w[\w+.]{0,63}")  # It names a folder.
_ROW_KEYS: dict[str, type] = {"flags": str, "seeds": list, "baseline": str}


class TableRow(NamedTuple):
    name: str
    arguments: list[str]
    seeds: list[int]
    baseline: str


def read_table(name: str) -> tuple[list[str], list[TableRow]]:
    """The arguments that all rows share, and the rows, of a built-in table or a file."""
    built_in = {path.stem: path for path in sorted(TABLES.glob("*.toml"))}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise UserError(f"--table={name} is neither a file nor one of {', '.join(built_in)}")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        _check_keys("the table", table, {"flags": str, "rows": dict})
        if not table.get("rows"):
            raise ValueError("it has no [rows.NAME]")
        rows = [_row(name, row, list(table["rows"])) for name, row in table["rows"].items()]
        return shlex.split(table.get("flags", "")), rows
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from error


def _row(name: str, row: Any, names: list[str]) -> TableRow:
    if not _ROW_NAME.fullmatch(name):
        raise ValueError(f"the row name {name!r} is not a short run of letters, digits, _, + and .")
    _check_keys(f"row {name}", row, _ROW_KEYS)
    seeds, baseline = row.get("seeds", []), row.get("baseline", names[0])
    if any(type(seed) is not int for seed in seeds) or len(set(seeds)) < len(seeds):
        raise ValueError(f"the seeds of row {name} are not distinct integers")
    if baseline not in ("", *names):
        raise ValueError(f"the baseline of row {name}, {baseline!r}, is not a row")
    arguments = shlex.split(row.get("flags", ""))
    return TableRow(name, arguments, seeds, "" if baseline == name else baseline)


def _check_keys(what: str, section: Any, kinds: dict[str, type]) -> None:
    if not isinstance(section, dict):
        raise ValueError(f"{what} is not a TOML table")
    for key, value in section.items():
        if key not in kinds:
            raise ValueError(f"{what} has the key {key!r}, which is not one of {', '.join(kinds)}")
        if type(value) is not kinds[key]:
            raise ValueError(f"{key} of {what} is not of type {kinds[key].__name__}")
