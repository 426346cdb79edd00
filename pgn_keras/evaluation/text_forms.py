"""Brings raw and tokenized summaries to one form, as far as ROUGE can tell them apart.

ROUGE ignores case and punctuation. It does see sentence breaks, and the words that tokenizing
makes: `-lrb-` counts as the word `lrb`, and `ca n't` shares no first word with `can't`. The
tokenizer itself is made of TensorFlow ops, so those few effects are restated here.
"""

from collections.abc import Sequence

import regex

from data_pipeline import english
from data_pipeline.sentences import SENTENCE_ENDS, split_sentences
from pgn_keras.evaluation.summary_files import Summaries

_ENDS = "".join(SENTENCE_ENDS)
_TOKENIZED_SIGN = regex.compile(rf"(?<!\S)(?:[,{_ENDS}]|-lrb-|n't)(?!\S)")
# Capitals count, because the raw highlights of CNN/Daily Mail end in " ." as tokens do.
_RAW_SIGN = regex.compile(rf"\w\w[,{_ENDS}](?!\S)|[A-Z][a-z]|\(\w|\wn{english.APOSTROPHE}t")

_WORD_START = r"(?<![\w'’])"
_INITIAL = _WORD_START + "[A-Za-z]"  # Or the last letter of "U.S."
_FINAL = _WORD_START + english.FINAL_ABBREVIATION
_INNER = _WORD_START + english.INNER_ABBREVIATION
_RAW_SENTENCE_END = regex.compile(
    rf"""[{_ENDS}](?<!(?:{_INITIAL}|{_FINAL}|{_INNER}|\.)\.)["'”’)\]]*(?=\s)"""
    rf"|\.(?<={_FINAL}\.)(?=\s+\p{{Lu}})"
    rf"|\.(?<={_INITIAL}\.)(?=\s+{english.SENTENCE_OPENER}\s)"
    "|[。！？]"
)

_BRACKETS = str.maketrans(
    {"(": " -lrb- ", ")": " -rrb- ", "[": " -lsb- ", "]": " -rsb- ", "{": " -lcb- ", "}": " -rcb- "}
)
_INSIDE_WORD = regex.compile(
    "|".join(
        [rf"(?<=\w)(?=n{english.APOSTROPHE}t\b)"]
        + [rf"(?<=\b{head})(?={tail}\b)" for head, tail in english.FUSED_WORDS]
    ),
    regex.IGNORECASE,
)


def comparable_texts(references: Summaries, systems: Sequence[Summaries]) -> list[dict[int, str]]:
    """The references' texts and other texts, then each system's: one form, a sentence a line."""
    use_tokens = _is_tokenized(references.texts)
    forms = [(references, texts) for texts in (references.texts, *references.other_texts)]
    forms += [(s, s.tokens if use_tokens and s.tokens else s.texts) for s in systems]
    results = [texts if source.has_sentence_marks else _split(texts) for source, texts in forms]
    tokenized = [_is_tokenized(texts) for _, texts in forms]
    # `decode` scores tokens, so its output is held to their spelling even against raw references.
    if not all(tokenized) and (any(tokenized) or any(system.tokens for system in systems)):
        # Every file, since some tokenized ones, such as See's released outputs, keep "(".
        results = [{n: _respell(text) for n, text in texts.items()} for texts in results]
    return results


def _is_tokenized(texts: dict[int, str]) -> bool:
    """Judged over a whole file, since any one summary may show no sign, or a stray one."""
    everything = "\n".join(texts.values())
    return len(_TOKENIZED_SIGN.findall(everything)) > len(_RAW_SIGN.findall(everything))


def _split(texts: dict[int, str]) -> dict[int, str]:
    """Breaks each text of one line into sentences."""
    split = _split_tokenized if _is_tokenized(texts) else _split_raw
    return {n: text if "\n" in text else split(text) for n, text in texts.items()}


def _split_tokenized(text: str) -> str:
    return "\n".join(" ".join(sentence) for sentence in split_sentences(text.split()))


def _split_raw(text: str) -> str:
    return _RAW_SENTENCE_END.sub(r"\g<0>\n", text)


def _respell(text: str) -> str:
    return _INSIDE_WORD.sub(" ", text.replace("[UNK]", " UNK ").translate(_BRACKETS))
