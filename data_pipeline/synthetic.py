"""A seeded corpus of made-up news items, small enough to learn in a minute.

Each item reports one event among filler. Its names are invented and nearly all unique, so they
fall outside a small vocabulary and a model has to copy them.
"""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

from data_pipeline.documents import Document
from data_pipeline.errors import UserError

SIZES = {"train": 4000, "validation": 100, "test": 20}

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_ENDINGS = ("l", "n", "r", "s", "k", "th")
_NAME_COUNT = len(_SYLLABLES) ** 3 * len(_ENDINGS)

# How the article words an event, and how the summary does.
_EVENTS = (
    ("opened a new", "opens"),
    ("bought the old", "buys"),
    ("sold the last", "sells"),
    ("closed the only", "closes"),
    ("rebuilt the ruined", "rebuilds"),
    ("visited the famous", "visits"),
)
_BUILDINGS = ("bakery", "library", "museum", "school", "theater", "hotel", "factory", "clinic")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NUMBERS = ("ten", "twenty", "thirty", "forty", "fifty", "sixty")
_FILLERS = (
    "The weather was mild for the season.",
    "Traffic was light for most of the morning.",
    "Local markets were quiet, traders said.",
    "More details are expected next week.",
    "A small crowd gathered despite the rain.",
    "A spokesman, {name}, declined to comment.",
    "Reporter {name} contributed to this story.",
    "Meanwhile, trains to {name} ran late again.",
    "Officials from {name} could not be reached.",
    "The football team lost to {name} at home.",
)

_T = TypeVar("_T")


class _Dice:
    """Draws only on `Random.random`, the one sequence that Python keeps across versions."""

    def __init__(self, split: str) -> None:
        self._split_number = list(SIZES).index(split)
        self._random = random.Random(self._split_number).random

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def pick(self, choices: Sequence[_T]) -> _T:
        return choices[self.below(len(choices))]

    def name(self) -> str:
        """Spells a number. Each split has its own remainder, so no two splits share a name."""
        number = self.below(_NAME_COUNT // len(SIZES)) * len(SIZES) + self._split_number
        name = ""
        for parts in (_SYLLABLES, _SYLLABLES, _SYLLABLES, _ENDINGS):
            number, index = divmod(number, len(parts))
            name += parts[index]
        return name.capitalize()


def generate(split: str, count: int | None = None) -> Iterator[Document]:
    """The first `count` items of a split; by default, as many as `SIZES` gives."""
    if split not in SIZES:
        raise UserError(f"The synthetic corpus has no split {split!r}; use {', '.join(SIZES)}.")
    dice = _Dice(split)
    numbers = range(SIZES[split] if count is None else count)
    return (_news_item(dice, f"synthetic-{split}-{number}") for number in numbers)


def _news_item(dice: _Dice, identifier: str) -> Document:
    person, place = f"{dice.name()} {dice.name()}", dice.name()
    (did, does), building = dice.pick(_EVENTS), dice.pick(_BUILDINGS)
    article = [f"{person} {did} {building} in {place} on {dice.pick(_DAYS)}."]
    summary = [f"{person} {does} {building} in {place}."]
    if dice.below(2):
        workers = dice.pick(_NUMBERS)
        article.append(f"About {workers} people work in the building.")
        summary.append(f"It employs {workers} people.")

    fillers, length = list(_FILLERS), 4 + dice.below(2)
    while len(article) < length:
        filler = fillers.pop(dice.below(len(fillers))).format(name=dice.name())
        article.insert(dice.below(len(article) + 1), filler)
    return Document(identifier, " ".join(article), "\n".join(summary), location=identifier)
