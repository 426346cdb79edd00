"""Arguments and preset files to the values of their flags."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from data_pipeline.errors import UserError
from flags.definitions import REPEATABLE, Sections, define_flags

PRESETS = Path(__file__).with_name("presets")


def parse(arguments: Sequence[str], sections: Sections) -> tuple[dict[str, Any], list[str]]:
    """The flags that were given, and only those, and the arguments that are no flags."""
    values = define_flags(sections)
    try:
        _, *left_over = values(["pgn-summarize", *arguments])
    except flags.Error as error:
        raise UserError(str(error)) from error
    except RecursionError as error:  # absl recurses once a letter to suggest a name.
        raise UserError("a flag's name is unknown and far too long") from error
    given: dict[str, Any] = {name: values[name].value for name in values if values[name].present}
    return given | {name: ",".join(given[name]) for name in REPEATABLE if name in given}, left_over


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.cfg"))


def parse_preset(name: str, sections: Sections) -> dict[str, Any]:
    if name not in preset_names():
        raise UserError(f"--preset={name} is not one of {', '.join(preset_names())}")
    return parse([f"--flagfile={PRESETS / name}.cfg"], sections)[0]
