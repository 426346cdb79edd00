"""The command line's arguments to a `Command`. No TensorFlow."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from data_pipeline.errors import UserError
from flags.definitions import help_text
from flags.parsing import parse, preset_names
from flags.table_files import read_table
from pgn_keras.api.commands import SECTIONS, fields_of, make_command, over_preset
from pgn_keras.settings.command import Command, Row
from pgn_keras.settings.config import Config
from pgn_keras.storage import ready_models

_USAGE = """\
Usage: pgn-summarize FILE... [flags]    Summarizes files, or - for standard input.
       pgn-summarize --mode=MODE [flags]"""


def parse_command(arguments: Sequence[str]) -> Command:
    if not arguments or {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(_USAGE, help_text(SECTIONS), sep="\n")
        print("\nPresets:", ", ".join(preset_names()))
        sys.exit(0)
    given, inputs = parse(arguments, SECTIONS)
    names_run = given.keys() & {"exp_name", "log_root"}
    fine_tunes = given.get("mode", "decode" if inputs else "train") == "train"
    if given.get("pretrained") and names_run and not fine_tunes:
        raise UserError(f"--pretrained and --{min(names_run)} both name the model; drop one")
    if inputs:
        if given.setdefault("mode", "decode") != "decode" or "data_path" in given:
            raise _unexpected(inputs[0])
        if not names_run:
            given.setdefault("pretrained", ready_models.DEFAULT)
    if given.get("mode") == "serve" and not names_run:
        given.setdefault("pretrained", ready_models.DEFAULT)
    command = make_command(given, inputs)
    if command.options.mode == "experiment":
        return dataclasses.replace(command, rows=_rows(command.options.table, given))
    return command


def _rows(table: str, given: dict[str, Any]) -> tuple[Row, ...]:
    """A row's flags win over the command line's, and those over the ones that all rows share."""
    shared, entries = read_table(table)
    rows = []
    for entry in entries:
        try:
            beneath, own = _parse(shared), _parse(entry.arguments)
            if strays := (beneath | own).keys() - {"preset", *fields_of(Config, beneath | own)}:
                raise UserError(f"--{min(strays)} belongs on the command line")
            merged = beneath | given | own
            settings = over_preset(fields_of(Config, merged), merged.get("preset", ""))
            # Rows are compared as they were written.
            settings |= {"fit_to_data": False} if "fit_to_data" in settings else {}
            seeds = tuple(entry.seeds) or (Config.create(settings).seed,)
            for seed in seeds:  # A fault in the last row should not wait for days.
                Config.create(settings | {"seed": seed})
        except UserError as error:
            raise UserError(f"row {entry.name} of {table}: {error}") from error
        rows.append(Row(entry.name, settings, seeds, entry.baseline))
    return tuple(rows)


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that were given, and only those."""
    given, inputs = parse(arguments, SECTIONS)
    if inputs:
        raise _unexpected(inputs[0])
    return given


def _unexpected(argument: str) -> UserError:
    return UserError(
        f"unexpected argument {argument!r}: write flags as --name=value, and quote a glob"
    )
