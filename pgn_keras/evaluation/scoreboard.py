"""What is measured of decoded summaries that have references."""

from array import array
from collections import Counter

import numpy as np

from data_pipeline.sentences import split_sentences
from data_pipeline.vocabulary import split_words
from pgn_keras.decoding.results import Result
from pgn_keras.evaluation.rouge import MOST_WORDS, Rouge, is_scorable, score_summary
from pgn_keras.evaluation.statistics import lead_three, novel_ngram_counts, repeated_ngram_counts
from pgn_keras.evaluation.table import format_table

_ORDERS = (1, 2, 3, 4)
_LONGEST_LEAD = 2 * MOST_WORDS  # In characters. An article may have no full stop at all.


def sentence_lines(result: Result) -> str:
    """The summary's tokens, a sentence a line, as ROUGE-L and the original's files want them."""
    return "\n".join(map(" ".join, split_sentences(split_words(result.summary.tokens))))


def can_be_scored(result: Result) -> bool:
    return bool(result.reference) and all(
        map(is_scorable, (result.reference, sentence_lines(result)))
    )


def rouge_of(result: Result) -> Rouge:
    return score_summary(result.reference, sentence_lines(result))


class Scoreboard:
    """Keeps six numbers an example, for the bootstrap, and otherwise only totals."""

    def __init__(self) -> None:
        self._scores = {"model": array("f"), "lead-3": array("f")}
        self._found: Counter[int | str] = Counter()
        self._total: Counter[int | str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._scores["model"])

    def add(self, result: Result) -> None:
        article = [word.decode() for word in result.article_words]
        words = split_words(result.summary.tokens)
        self._scores["model"].extend(rouge_of(result))
        lead = lead_three(article)[:_LONGEST_LEAD]
        self._scores["lead-3"].extend(score_summary(result.reference, lead))
        counts: dict[int | str, tuple[int, int]] = {
            n: novel_ngram_counts(article, words, n) for n in _ORDERS
        }
        for key, (found, total) in (counts | {"repeated": repeated_ngram_counts(words, 3)}).items():
            self._found[key] += found
            self._total[key] += total

    def __str__(self) -> str:
        def share(key: int | str) -> str:
            return f"{self._found[key] / max(self._total[key], 1):.1%}"

        systems = {
            name: np.array(scores, float).reshape(-1, 3) for name, scores in self._scores.items()
        }
        novel = ", ".join(f"{n}-grams {share(n)}" for n in _ORDERS)
        return (
            f"{format_table(systems, compare=False)}\n"
            f"Novel, that is, not in the article: {novel}.\n"
            f"Repeated trigrams: {share('repeated')}."
        )
