"""Sentence boundaries in tokenized text. Free of TensorFlow, so that scoring starts quickly."""

from collections.abc import Sequence

SENTENCE_ENDS = (
    *".!?",
    *"。．｡！？",  # Chinese and Japanese
    *"।॥",  # Devanagari and Bengali
    *"۔؟",  # Urdu and Arabic
    *"։።။។",  # Armenian, Ethiopic, Burmese and Khmer
)
SENTENCE_END = f"[{''.join(SENTENCE_ENDS)}]|[?!]+"  # As a pattern for one token.


def split_sentences(words: Sequence[str]) -> list[list[str]]:
    """Cuts after every word in SENTENCE_ENDS. Words after the last one are a sentence too.

    A closing quote after a full stop thus opens the next sentence, as in See et al.'s scoring.
    """
    sentences: list[list[str]] = [[]]
    for word in words:
        sentences[-1].append(word)
        if word in SENTENCE_ENDS:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]
