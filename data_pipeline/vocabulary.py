"""Words and their ids, and See's `word count` file."""

import functools
import hashlib
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from data_pipeline.errors import UserError
from data_pipeline.files import atomic_file
from data_pipeline.readers.text import read_lines

RESERVED = ("[UNK]", "[PAD]", "[START]", "[STOP]")
UNK_ID, PAD_ID, START_ID, STOP_ID = range(len(RESERVED))
FORBIDDEN = frozenset((*RESERVED, "<s>", "</s>"))

_log = logging.getLogger(__name__)

# Only ASCII whitespace separates: some of See's words hold a no-break space.
split_words = re.compile(r"[^ \t\n\r\v\f]+").findall


@dataclass(frozen=True)
class Vocabulary:
    """`counts` maps each ordinary word, in order of id, to its count as the file spells it."""

    counts: dict[str, str]

    @classmethod
    def read(cls, path: Path, size: int = 0) -> Self:
        """The first `size` ids, the reserved ones included; all of them if `size` is 0."""
        limit = size - len(RESERVED) if size else None
        counts = dict(itertools.islice(_entries(path), limit))
        if not counts:
            raise UserError(f"{path} is not a vocabulary: it has no line of the form 'word count'")
        return cls(counts)

    def write(self, path: Path) -> None:
        write_counts(path, self.counts.items())

    def __len__(self) -> int:
        return len(RESERVED) + len(self.counts)

    @property
    def words(self) -> list[str]:
        """Every word, by id."""
        return [*RESERVED, *self.counts]

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        """The ordinary words' ids. A reserved word in a text is text, and so is unknown."""
        return {word: index for index, word in enumerate(self.counts, len(RESERVED))}

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.counts).encode()).hexdigest()


def write_counts(path: Path, counts: Iterable[tuple[str, object]]) -> None:
    with atomic_file(path) as file:
        file.writelines(
            f"{word} {count}\n".encode() for word, count in counts if word not in FORBIDDEN
        )


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    seen: set[str] = set()
    warned = False
    for number, line in read_lines(path):
        fields = split_words(line)
        if len(fields) != 2:
            # The original skips such lines, and the ids in its checkpoints depend on that.
            if fields and seen and not warned:
                _log.warning("Skipping lines that are not 'word count', from %s:%d.", path, number)
                warned = True
            continue
        word, count = fields
        if word in FORBIDDEN:
            raise UserError(f"{path}:{number}: {word} is reserved and may not be in a vocabulary")
        if not seen and "\0" in line:
            raise UserError(f"{path}:{number}: this is not text")
        if word in seen:
            raise UserError(f"{path}:{number}: the word {word[:40]!r} is listed twice")
        seen.add(word)
        yield word, count
