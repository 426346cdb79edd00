"""An absl flag for every field of the settings' dataclasses."""

import dataclasses

from absl import flags

from pgn_keras.command import DataSettings, Options
from pgn_keras.config import Config, value_type

REPEATABLE = ("summary_column", "decoded")  # Repeats are joined by commas.

_DEFINERS = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}
_SECTIONS = {Options: "What to do", DataSettings: "Data", Config: "Settings that a run stores"}


def define_flags() -> flags.FlagValues:
    """A fresh set, so that nothing is global and a preset can be parsed apart."""
    values = flags.FlagValues()
    for section, title in _SECTIONS.items():
        for field in dataclasses.fields(section):
            choices, text = field.metadata["choices"], field.metadata["help"]
            text += f" One of: {', '.join(filter(None, choices))}." if choices else ""
            define, default = _DEFINERS[value_type(field)], field.default
            if field.name in REPEATABLE:
                define, default = flags.DEFINE_multi_string, None
            define(field.name, default, text, flag_values=values, module_name=title)  # type: ignore[operator]
    return values


def help_text() -> str:
    values = define_flags()
    sections = "\n".join(values.module_help(title) for title in _SECTIONS.values())
    return (
        "Usage: pgn-summarize FILE... [flags]    Summarizes files, or - for standard input.\n"
        f"       pgn-summarize --mode=MODE [flags]\n{sections}"
    )
