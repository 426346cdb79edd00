"""Flags by name to a `Command`, with a preset beneath the explicit ones. No TensorFlow."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

from data_pipeline.errors import UserError
from data_pipeline.files import expanded
from flags.parsing import parse_preset
from pgn_keras.settings.command import Command, DataSettings, Options
from pgn_keras.settings.config import MODEL_DEFAULTS, Config, check_settings
from pgn_keras.settings.overrides import SCHEDULE, concessions
from pgn_keras.storage.runs import applied_preset, is_run

SECTIONS = {Options: "What to do", DataSettings: "Data", Config: "Settings that a run stores"}

_PATHS = ("output", "report", "export_dir", "log_root", "vocab_path", "tf1_checkpoint")

_log = logging.getLogger(__name__)


def make_command(given: dict[str, Any], inputs: Sequence[str] = ()) -> Command:
    given = given | {name: expanded(given[name]) for name in _PATHS if name in given}
    options, data, settings = (fields_of(kind, given) for kind in SECTIONS)
    if unknown := given.keys() - {*options, *data, *settings}:
        raise UserError(f"there is no flag named {min(unknown)!r}")
    command = Command(Options(**options), data, settings, inputs=tuple(inputs))
    if command.options.mode == "experiment":  # Each row has a preset of its own.
        return command
    preset = command.options.preset
    is_new = command.options.mode == "train" and not is_run(command.options.run_folder)
    if is_new and not data.get("data_path"):
        if command.options.pretrained:
            raise UserError("--mode=train with --pretrained needs --data_path")
        preset = preset or "demo"
        _log.info("No --data_path: using the built-in synthetic corpus and the %s preset.", preset)
    if command.options.mode in ("decode", "serve") and "batch_size" in settings:
        settings.setdefault("decode_batch_size", settings.pop("batch_size"))
    # A run has its own preset's settings already, as they were fitted to its data and length.
    uses_run = command.options.mode == "train" or not command.options.pretrained
    is_applied = preset and uses_run and preset == applied_preset(command.options.run_folder)
    merged = settings if is_applied else over_preset(settings, preset)
    return dataclasses.replace(
        command,
        options=dataclasses.replace(command.options, preset=preset),
        settings=merged,
        inherited=frozenset(merged.keys() - settings.keys()),
    )


def over_preset(settings: dict[str, Any], preset: str) -> dict[str, Any]:
    if not preset:
        return settings
    own = read_preset(preset)
    model = {"model": settings["model"]} if "model" in settings else {}
    usual = vars(Config()) | MODEL_DEFAULTS.get((own | model).get("model", ""), {}) | own
    check_settings(settings)
    return own | concessions(usual, settings, SCHEDULE) | settings


def read_preset(name: str) -> dict[str, Any]:
    return parse_preset(name, SECTIONS)


def fields_of(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    return {
        field.name: given[field.name] for field in dataclasses.fields(kind) if field.name in given
    }
