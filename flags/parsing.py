"""Arguments to a `Command`, with a preset beneath the explicit flags."""

import dataclasses
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from data_pipeline.errors import UserError
from flags.definitions import define_flags, help_text
from pgn_keras.command import Command, DataSettings, Options
from pgn_keras.config import Config
from pgn_keras.run_directory import is_run

PRESETS = Path(__file__).with_name("presets")

_log = logging.getLogger(__name__)


def parse_command(arguments: Sequence[str]) -> Command:
    if not arguments or {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(help_text())
        print("\nPresets:", ", ".join(preset_names()))
        sys.exit(0)
    given = _parse(arguments)
    options, data, settings = (_of(kind, given) for kind in (Options, DataSettings, Config))
    command = Command(Options(**options), data, settings)

    preset = command.options.preset
    is_new = command.options.mode == "train" and not is_run(command.options.run_folder)
    if is_new and not data.get("data_path"):
        preset = preset or "demo"
        _log.info("No --data_path: using the built-in synthetic corpus and the %s preset.", preset)
    if settings.get("coverage") is False:
        settings.setdefault("coverage_from_step", None)
    if command.options.mode == "decode" and "batch_size" in settings:
        settings.setdefault("decode_batch_size", settings.pop("batch_size"))
    if preset:
        inherited = read_preset(preset)
        if settings.get("optimizer", inherited.get("optimizer", "adam")) != inherited.get(
            "optimizer", "adam"
        ):
            inherited.pop("lr", None)  # A rate means nothing to another optimizer.
        settings = {**inherited, **settings}
    return dataclasses.replace(command, settings=settings)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.cfg"))


def read_preset(name: str) -> dict[str, Any]:
    if name not in preset_names():
        raise UserError(f"--preset={name} is not one of {', '.join(preset_names())}")
    return _parse([f"--flagfile={PRESETS / name}.cfg"])


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that were given, and only those."""
    values = define_flags()
    try:
        _, *left_over = values(["pgn-summarize", *arguments])
    except flags.Error as error:
        raise UserError(str(error)) from error
    if left_over:
        raise UserError(
            f"unexpected argument {left_over[0]!r}: write flags as --name=value, and quote a glob"
        )
    return {name: values[name].value for name in values if values[name].present}


def _of(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    return {
        field.name: given[field.name] for field in dataclasses.fields(kind) if field.name in given
    }
