"""A field's value, as any library gives it, to text with a sentence a line."""

import ast
import json
import math
import re

from data_pipeline.readers.text import ASCII_WHITESPACE

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# Of See et al., OpenNMT, PreSumm, PEGASUS, UniLM and ProphetNet, with those of their tokenizers.
_SENTENCE_MARK = re.compile(
    r"</?[stST]>|<[qn]>|<S_SEP>|<(?:pad|eos|EOS)>|\[(?:X_SEP|SEP|CLS|PAD|unused[0-2])\]"
)
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
# NumPy prints an array as Python does a list, but without the commas.
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING.pattern}),?\s*+)*+\]")


def as_text(value: object) -> str | None:
    """None if the value is neither text, a number, null, nor a list of those."""
    sentences = value if isinstance(value, list) else [value]
    if any(isinstance(sentence, list | dict | tuple | bool) for sentence in sentences):
        return None
    return "\n".join(filter(None, map(scalar_text, sentences)))


def scalar_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # NaN is pandas' null.
        return ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # JSON can spell half of an emoji, which no encoder would accept later.
    return _LONE_SURROGATE.sub("\ufffd", text).strip(ASCII_WHITESPACE)


def without_sentence_marks(summary: str) -> str:
    """`<s> One. </s> <s> Two. </s>` and `One.<q>Two.` -> a sentence a line."""
    sentences = (part.strip(ASCII_WHITESPACE) for part in _SENTENCE_MARK.split(summary))
    return "\n".join(filter(None, sentences))


def restore_list(cell: str) -> str | list[str]:
    """The list of sentences that pandas printed into a cell, or else the cell as it is."""
    if not _PRINTED_LIST.fullmatch(cell):
        return cell
    try:
        return list(json.loads(cell))
    except ValueError:
        try:
            return [ast.literal_eval(string) for string in _STRING.findall(cell)]
        except (ValueError, SyntaxError):
            return cell
