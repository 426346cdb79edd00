"""Arguments to a `Command`, with a preset beneath the explicit flags."""

import dataclasses
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from data_pipeline.errors import UserError
from data_pipeline.files import expanded
from flags.definitions import REPEATABLE, define_flags, help_text
from flags.table_files import read_table
from pgn_keras.command import Command, DataSettings, Options, Row
from pgn_keras.config import MODEL_DEFAULTS, Config, check_settings
from pgn_keras.overrides import SCHEDULE, concessions
from pgn_keras.run_directory import applied_preset, is_run
from pgn_keras.storage import ready_models

PRESETS = Path(__file__).with_name("presets")

_PATHS = ("output", "report", "export_dir", "log_root", "vocab_path", "tf1_checkpoint")

_log = logging.getLogger(__name__)


def parse_command(arguments: Sequence[str]) -> Command:
    if not arguments or {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(help_text())
        print("\nPresets:", ", ".join(preset_names()))
        sys.exit(0)
    given, inputs = _flags_and_inputs(arguments)
    names_run = given.keys() & {"exp_name", "log_root"}
    fine_tunes = given.get("mode", "decode" if inputs else "train") == "train"
    if given.get("pretrained") and names_run and not fine_tunes:
        raise UserError(f"--pretrained and --{min(names_run)} both name the model; drop one")
    if inputs:
        if given.setdefault("mode", "decode") != "decode" or "data_path" in given:
            raise _unexpected(inputs[0])
        if not names_run:
            given.setdefault("pretrained", ready_models.DEFAULT)
    options, data, settings = (_of(kind, given) for kind in (Options, DataSettings, Config))
    command = Command(Options(**options), data, settings, inputs=tuple(inputs))

    if command.options.mode == "experiment":
        return dataclasses.replace(command, rows=_rows(command.options.table, given))
    preset = command.options.preset
    is_new = command.options.mode == "train" and not is_run(command.options.run_folder)
    if is_new and not data.get("data_path"):
        if command.options.pretrained:
            raise UserError("--mode=train with --pretrained needs --data_path")
        preset = preset or "demo"
        _log.info("No --data_path: using the built-in synthetic corpus and the %s preset.", preset)
    if command.options.mode == "decode" and "batch_size" in settings:
        settings.setdefault("decode_batch_size", settings.pop("batch_size"))
    # A run has its own preset's settings already, as they were fitted to its data and length.
    uses_run = fine_tunes or not command.options.pretrained
    is_applied = preset and uses_run and preset == applied_preset(command.options.run_folder)
    merged = settings if is_applied else _over_preset(settings, preset)
    return dataclasses.replace(
        command,
        options=dataclasses.replace(command.options, preset=preset),
        settings=merged,
        inherited=frozenset(merged.keys() - settings.keys()),
    )


def _over_preset(settings: dict[str, Any], preset: str) -> dict[str, Any]:
    if not preset:
        return settings
    own = read_preset(preset)
    model = {"model": settings["model"]} if "model" in settings else {}
    usual = vars(Config()) | MODEL_DEFAULTS.get((own | model).get("model", ""), {}) | own
    check_settings(settings)
    return own | concessions(usual, settings, SCHEDULE) | settings


def _rows(table: str, given: dict[str, Any]) -> tuple[Row, ...]:
    """A row's flags win over the command line's, and those over the ones that all rows share."""
    shared, entries = read_table(table)
    rows = []
    for entry in entries:
        try:
            beneath, own = _parse(shared), _parse(entry.arguments)
            if strays := (beneath | own).keys() - {"preset", *_of(Config, beneath | own)}:
                raise UserError(f"--{min(strays)} belongs on the command line")
            merged = beneath | given | own
            settings = _over_preset(_of(Config, merged), merged.get("preset", ""))
            # Rows are compared as they were written.
            settings |= {"fit_to_data": False} if "fit_to_data" in settings else {}
            seeds = tuple(entry.seeds) or (Config.create(settings).seed,)
            for seed in seeds:  # A fault in the last row should not wait for days.
                Config.create(settings | {"seed": seed})
        except UserError as error:
            raise UserError(f"row {entry.name} of {table}: {error}") from error
        rows.append(Row(entry.name, settings, seeds, entry.baseline))
    return tuple(rows)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.cfg"))


def read_preset(name: str) -> dict[str, Any]:
    if name not in preset_names():
        raise UserError(f"--preset={name} is not one of {', '.join(preset_names())}")
    return _parse([f"--flagfile={PRESETS / name}.cfg"])


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that were given, and only those."""
    given, inputs = _flags_and_inputs(arguments)
    if inputs:
        raise _unexpected(inputs[0])
    return given


def _flags_and_inputs(arguments: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    values = define_flags()
    try:
        _, *left_over = values(["pgn-summarize", *arguments])
    except flags.Error as error:
        raise UserError(str(error)) from error
    except RecursionError as error:  # absl recurses once a letter to suggest a name.
        raise UserError("a flag's name is unknown and far too long") from error
    given: dict[str, Any] = {name: values[name].value for name in values if values[name].present}
    given |= {name: ",".join(given[name]) for name in REPEATABLE if name in given}
    return given | {name: expanded(given[name]) for name in _PATHS if name in given}, left_over


def _unexpected(argument: str) -> UserError:
    return UserError(
        f"unexpected argument {argument!r}: write flags as --name=value, and quote a glob"
    )


def _of(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    return {
        field.name: given[field.name] for field in dataclasses.fields(kind) if field.name in given
    }
