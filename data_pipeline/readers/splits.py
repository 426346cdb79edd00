"""Which of train, validation and test a name stands for."""

import re
from collections.abc import Sequence

from data_pipeline.errors import UserError
from data_pipeline.readers.options import ReadOptions

_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)"
    r"|(?P<test>test(?:ing)?))(?:set|data)?(?![a-z])"
)


def split_named_by(name: str) -> str | None:
    """The last split that a name or a path mentions."""
    return [None, *(match.lastgroup for match in _SPLIT_WORD.finditer(name.lower()))][-1]


def choose_part(names: Sequence[str], options: ReadOptions, path: str, kind: str) -> str:
    """Which of a file's sheets or arrays to read: its only one, or the one named for the split."""
    splits = list(map(split_named_by, names))
    if len(names) == 1 and (splits[0] in (None, options.split) or not options.insists_on_split):
        return names[0]
    if splits.count(options.split) == 1 and None not in splits:
        return names[splits.index(options.split)]
    remedy = "Choose one with --split" if None not in splits else "Keep one in the file"
    raise UserError(f"{path} has the {kind} {', '.join(map(repr, names[:9]))}. {remedy}.")
