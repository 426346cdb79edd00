"""An absl flag for every field of some dataclasses, whose metadata gives `help` and `choices`."""

import dataclasses
import typing
from collections.abc import Mapping

from absl import flags

Sections = Mapping[type, str]  # Each dataclass, with its title in --help.

REPEATABLE = ("summary_column", "decoded")  # Repeats are joined by commas.

_DEFINERS = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define_flags(sections: Sections) -> flags.FlagValues:
    """A fresh set, so that nothing is global and a preset can be parsed apart."""
    values = flags.FlagValues()
    for section, title in sections.items():
        for field in dataclasses.fields(section):
            choices, text = field.metadata["choices"], field.metadata["help"]
            text += f" One of: {', '.join(filter(None, choices))}." if choices else ""
            kind, *_ = typing.get_args(field.type) or (field.type,)
            define, default = _DEFINERS[kind], field.default
            if field.name in REPEATABLE:
                define, default = flags.DEFINE_multi_string, None
            define(field.name, default, text, flag_values=values, module_name=title)  # type: ignore[operator]
    return values


def help_text(sections: Sections) -> str:
    values = define_flags(sections)
    return "\n".join(values.module_help(title) for title in sections.values())
