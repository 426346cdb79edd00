"""How far through its plan a run is, by its steps or by the clock, whichever ends it first."""

import math
import time
from collections.abc import Collection

from pgn_keras.models.interface import ParameterGroup
from pgn_keras.settings.config import Config


def learning_rate(
    config: Config, group: ParameterGroup, step: float, place: float | None = None
) -> float:
    """The rate of a step, counted from 1. Linear decay goes by its `place`, if that is further."""
    warmup = max(group.warmup_steps, 1)
    if step <= warmup:
        return group.learning_rate * step / warmup
    if config.lr_decay == "inverse_sqrt":
        return group.learning_rate * math.sqrt(warmup / step)
    if config.lr_decay == "linear":
        end = config.max_steps + 1
        return group.learning_rate * (end - (place or step)) / (end - warmup)
    return group.learning_rate


class Schedule:
    """`place` runs up to `max_steps`. It is the step, unless the `deadline` will come first.

    Settings that are `scalable` go by the place, and others by the step.
    """

    def __init__(
        self, config: Config, scalable: Collection[str], step: int, deadline: float
    ) -> None:
        self._config, self._scalable, self._deadline = config, scalable, deadline
        self.step, self.place = step, float(step)
        self._gain = 0.0  # Of the place, in one step.
        self._compiling = 0.0  # Seconds. A new phase will take as many again.

    @property
    def is_timed(self) -> bool:
        return math.isfinite(self._deadline)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def advance(self, has_coverage: bool) -> None:
        self.step += 1
        ahead = min(self.place + self._gain, self._config.max_steps)
        if self.coverage_to_come(has_coverage) and "coverage_from_step" in self._scalable:
            ahead = min(ahead, self._config.coverage_from_step or 0)
        self.place = max(ahead, self.step)

    def note_duration(self, seconds: float, compiled: bool, has_coverage: bool) -> None:
        """Spreads what is left of the plan over the steps that there is time for."""
        if compiled:
            self._compiling += seconds
            return
        reserved = self._compiling if self.coverage_to_come(has_coverage) else 0.0
        steps_left = (self._deadline - time.monotonic() - reserved) / seconds
        self._gain = (self._config.max_steps - self.place) / max(steps_left, 1)

    def rate(self, group: ParameterGroup) -> float:
        return learning_rate(self._config, group, self._clock("warmup_steps"), self.place)

    def coverage_to_come(self, has_coverage: bool) -> bool:
        start = self._config.coverage_from_step
        return not has_coverage and start is not None and start < self._config.max_steps

    @property
    def coverage_is_due(self) -> bool:
        start = self._config.coverage_from_step
        return start is not None and self._clock("coverage_from_step") >= start

    def _clock(self, setting: str) -> float:
        return self.place if setting in self._scalable else self.step
