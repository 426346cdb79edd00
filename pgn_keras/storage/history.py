"""Where a run's settings came from, and what training has found out. No TensorFlow."""

from dataclasses import dataclass, field, fields
from typing import Any, get_origin

from pgn_keras.settings.overrides import SCHEDULE


@dataclass(frozen=True)
class History:
    """Runs of release 0.1.0 have the defaults.

    Attributes:
        preset: The one that was last applied.
        pretrained: The ready model's name, or the run's folder, that the run started from.
        explicit: The settings that a user gave. Nothing that is chosen later replaces them.
        held_out: The folder in `prepared/` with the part of the data that validates.
        start: How the `pretrained` model scored on validation, and its settings.
        loss_terms: The names of the terms that a Python program added to the objective.
        judged_step: The step of the last verdict.
    """

    preset: str = ""
    pretrained: str = ""
    explicit: list[str] = field(default_factory=list)
    held_out: str = ""
    start: dict[str, Any] = field(default_factory=dict)
    loss_terms: list[str] = field(default_factory=list)
    judged_step: int = -1

    def __post_init__(self) -> None:
        for own in fields(self):
            if type(getattr(self, own.name)) is not (get_origin(own.type) or own.type):
                raise TypeError(f"{own.name!r} is of the wrong type")

    @property
    def scalable(self) -> list[str]:
        """The settings that follow the length of the run."""
        has_recipe = self.preset or self.pretrained
        return [name for name in SCHEDULE if has_recipe and name not in self.explicit]
