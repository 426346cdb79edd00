"""What an experiment measures of each summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_pipeline.vocabulary import split_words
from pgn_keras.evaluation.rouge import score_summary
from pgn_keras.evaluation.statistics import repeated_ngram_counts

# Counted on the scored references, so that every model is judged on the same words.
_RARE_WORD_SHARE = 0.005


class Measures(NamedTuple):
    """ROUGE, and then counts, which are summed over examples before they are divided."""

    rouge1: float
    rouge2: float
    rougeL: float
    words: int
    repeated_trigrams: int
    trigrams: int
    recalled_rare_words: int
    rare_words: int


def measure(references: Sequence[str], summaries: Sequence[str]) -> Iterator[Measures]:
    """Both are tokenized, a sentence a line. A rare word is a reference's word of high IDF."""
    vocabularies = [_distinct_words(reference) for reference in references]
    frequency = Counter(word for words in vocabularies for word in words)
    limit = max(1, _RARE_WORD_SHARE * len(references))
    for reference, vocabulary, summary in zip(references, vocabularies, summaries, strict=True):
        words = split_words(summary)
        rare = {word for word in vocabulary if frequency[word] <= limit}
        yield Measures(
            *score_summary(reference, summary),
            len(words),
            *repeated_ngram_counts(words, 3),
            len(rare & _distinct_words(summary)),
            len(rare),
        )


def _distinct_words(text: str) -> set[str]:
    return {word for word in split_words(text.lower()) if any(map(str.isalnum, word))}
