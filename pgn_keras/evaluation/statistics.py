"""The lead baselines, and counts of how much a summary invents or repeats."""

import itertools
from collections.abc import Sequence

from data_pipeline.sentences import split_sentences
from pgn_keras.evaluation.rouge import count_words


def lead_three(article_words: Sequence[str]) -> str:
    """The article's first three sentences, one a line."""
    return "\n".join(" ".join(sentence) for sentence in split_sentences(article_words)[:3])


def lead_of_length(article_words: Sequence[str], length: int) -> str:
    """The article's first `length` words, as ROUGE counts them, a sentence a line."""
    totals = itertools.accumulate(map(count_words, article_words))
    kept = sum(1 for _ in itertools.takewhile(lambda total: total <= length, totals))
    return "\n".join(" ".join(sentence) for sentence in split_sentences(article_words[:kept]))


def novel_ngram_counts(
    article_words: Sequence[str], summary_words: Sequence[str], n: int
) -> tuple[int, int]:
    """(novel, total): how many of the summary's n-grams the article lacks, ignoring case."""
    in_article = set(_ngrams(article_words, n))
    ngrams = _ngrams(summary_words, n)
    return sum(ngram not in in_article for ngram in ngrams), len(ngrams)


def repeated_ngram_counts(words: Sequence[str], n: int) -> tuple[int, int]:
    """(repeated, total): how many n-grams occurred earlier in the same text, ignoring case."""
    ngrams = _ngrams(words, n)
    return len(ngrams) - len(set(ngrams)), len(ngrams)


def _ngrams(words: Sequence[str], n: int) -> list[tuple[str, ...]]:
    lowered = [word.lower() for word in words]
    return list(zip(*(lowered[start:] for start in range(n)), strict=False))
