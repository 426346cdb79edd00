"""ROUGE-1, -2 and -L through `rouge-score`, stemmed so as to agree with the published tables."""

import functools
import itertools
import unicodedata
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import regex
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer

from data_pipeline.errors import UserError

# ROUGE-L takes time in proportion to the product of the two texts' words, and of their sentences.
MOST_WORDS, MOST_SENTENCES = 5_000, 1_000

# The stock tokenizer keeps only a-z and 0-9, which scores every other script 0.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_LONGEST_UNSTEMMED = 3
_PORTER = PorterStemmer(PorterStemmer.ORIGINAL_ALGORITHM)


class Rouge(NamedTuple):
    """F1 times 100. `rougeL` is the summary-level measure, `rougeLsum` in `rouge-score`."""

    rouge1: float
    rouge2: float
    rougeL: float


def score_summary(reference: str | Sequence[str], summary: str) -> Rouge:
    """Each text holds a sentence a line. A text without words scores 0.

    Of several references, each measure takes the one that it scores best against.
    """
    references = [reference] if isinstance(reference, str) else reference
    for text in (*references, summary):
        check_length(text, "ROUGE")
    scores = _SCORER.score_multi(references, summary)
    return Rouge(*(100.0 * scores[measure].fmeasure for measure in _SCORER.rouge_types))


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def is_scorable(text: str) -> bool:
    if len(text) <= MOST_SENTENCES:
        return True
    beyond = itertools.islice(_WORD.finditer(text), MOST_WORDS, None)
    return text.count("\n") < MOST_SENTENCES and not any(beyond)


def check_length(text: str, location: str) -> None:
    if not is_scorable(text):
        raise UserError(
            f"{location}: a summary is over the limit of {MOST_WORDS:,} words or "
            f"{MOST_SENTENCES:,} sentences. Is it an article?"
        )


class _StemmingTokenizer:
    def tokenize(self, text: str) -> list[str]:
        return [_stem(word) for word in _WORD.findall(unicodedata.normalize("NFC", text.lower()))]


@functools.lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    if len(word) <= _LONGEST_UNSTEMMED:
        return word
    return _irregular_forms().get(word) or _PORTER.stem(word)


@functools.cache
def _irregular_forms() -> dict[str, str]:
    """WordNet's exception lists, such as `went` -> `go`. A line is a word, then its bases."""
    assets = resources.files(__package__) / "assets"
    forms = {}
    for part_of_speech in ("adv", "adj", "noun", "verb"):
        for line in (assets / f"wordnet-{part_of_speech}.exc").read_text("utf-8").splitlines():
            word, base, *_ = line.split()
            forms[word] = base
    return forms


_SCORER = RougeScorer(["rouge1", "rouge2", "rougeLsum"], tokenizer=_StemmingTokenizer())
