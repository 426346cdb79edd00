"""Raw text to the Stanford tokens that See et al.'s vocabulary and checkpoints expect.

Only core string ops are used, so a SavedModel that holds this needs nothing but TensorFlow. The
work is a few RE2 passes over whole texts, which is much faster than an op per token. RE2 has no
look-ahead, so what depends on a token's surroundings is settled before or after the lexer.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from data_pipeline import english, offsets
from data_pipeline.english import APOSTROPHE, any_of
from data_pipeline.grouping import positions
from data_pipeline.sentences import SENTENCE_ENDS

Rules = Sequence[tuple[str, str]]  # Patterns and their replacements, applied in order.

BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
# Shows that a text was not lowercased. See's own text keeps accented capitals such as "É".
CAPITAL = r"[A-Z]|[^\P{Lu}\p{Latin}]"

_ENDS = "".join(SENTENCE_ENDS)
_NO_BREAK_SPACE = "\u00a0"
# Precedes a straight quote that opens. Text cannot hold it once control characters are gone.
_OPENS = "\x01"
_ADDED = "\x02"  # Precedes a full stop that the text lacks.
_INNER_STOP = "\x03"  # Stands, until after the lexer, for a full stop that ends no sentence.
_BRACKET_ESCAPE = "(?i:-[lr][rsc]b-)"

_CLEAN: Rules = (
    (rf"\r\n|{offsets.any_in(offsets.LINE_BREAKS)}", "\n"),
    (offsets.any_in(offsets.JOINERS), ""),
    (offsets.any_in(offsets.SPACES), " "),
)

# Hard-wrapped text has no long line, and somewhere breaks a full line in mid-sentence.
# These are the lengths of a full line and of the longest, in a narrow column and in a page.
_WRAP_WIDTHS = ((20, 50), (40, 120))
_JOIN_UNFINISHED: Rules = ((rf"(,| {english.UNFINISHED}) *\n *(\S)", r"\1 \2"),)

# Where a writer starts sentences with capitals, a lowercase word shows that none starts.
_CARELESS = r"[a-z]{2}\. (?:i|he|she|it|they|we|you|this|then|but|so) "
_JOIN_BEFORE_LOWERCASE: Rules = (
    (r"\b([A-Za-z]{2,6})\.(\s[a-z]+[\s,.])", rf"\1{_INNER_STOP}\2"),
    (rf"([^{_ENDS}\s]) *\n *(\p{{Ll}}+[ ,.'’-])", r"\1 \2"),
)

_BEFORE_LEXER: Rules = (
    (r"\. \. \. \.", "...."),
    (r"\. \. \.", "..."),
    (r"([A-Za-z])\.(\d)", rf"\1{_INNER_STOP}\2"),
    (r"( [a-z]{3,}\.)([A-Z][a-z]*[ ,])", r"\1 \2"),  # Paragraphs that were joined with no space.
    (r"(^|\s)(&quot;\S)", rf"\1{_OPENS}\2"),
    (r"([\w;])(&(?:quot|[lr]dquo|lsquo|[mn]dash|nbsp|hellip);)", r"\1 \2"),  # These are no letters.
    (r"""(^|[\s(\[{:/—–“‘-])(["']{1,3}[^\s"',;:)\]])""", rf"\1{_OPENS}\2"),
    (f"{_OPENS}\"'", f"{_OPENS}\"{_OPENS}'"),  # One quotation opens with another.
    (f"{_OPENS}'\"", f"{_OPENS}'{_OPENS}\""),
    (rf"{_OPENS}('{english.ELIDED}\b)", r"\1"),
)

# Letters, marks and digits: everything but the blocks of punctuation and symbols. Spelled as
# [\pL\pM\pN], the lexer outgrows the memory that RE2 allows its automaton. U+200C and U+200D
# count as letters, since Indic and Persian words hold them.
_LETTER = (
    rf"[^\x00-/:-@\[-`{{-©«-´¶-¹»-¿×÷{_ENDS}،؛፣၊་།৳฿"
    r"\x{2000}-\x{200b}\x{200e}-\x{20cf}\x{2100}-\x{2bff}\x{2e00}-\x{2e7f}"
    r"\x{3000}-\x{3004}\x{3008}-\x{3020}・\x{fe10}-\x{fe1f}\x{fe30}-\x{fe6f}"
    r"！-／：-＠［-｀｛-･\x{ffe0}-\x{ffff}\x{1f000}-\x{1faff}]"
)
# \B after a full stop: no letter or digit follows.
_ABBREVIATION = (
    rf"(?:{english.ACRONYM}|{english.FINAL_ABBREVIATION}|{english.INNER_ABBREVIATION}|[A-Za-z])\.\B"
)
_DIGITS = r"\p{Nd}+"
_WORD_PART = rf"(?:{_LETTER}*\d(?:[.:]\d+)+|{_LETTER})(?:{_LETTER}|\.[A-Za-z])*"
_HYPHENATED = rf"[-‐‑](?:(?:{english.ACRONYM}|{english.STATE})\.\B|{_WORD_PART})"
_WORD_TAIL = rf"(?:{_HYPHENATED}|&[A-Za-z]{{2,8}};{_LETTER}*|(?:[_/&@]|{APOSTROPHE}){_WORD_PART})*"
_EMOJI_MODIFIER = r"[\x{20e3}\x{fe0e}\x{fe0f}\x{1f3fb}-\x{1f3ff}\x{e0020}-\x{e007f}]"
_JOINED_EMOJI = r"\x{200d}[\x{2190}-\x{2bff}\x{1f000}-\x{1faff}]"
# The first alternative that matches wins. To keep time linear, none may read far and then fail
# unless a later one consumes what it read.
_TOKEN = "|".join(
    (
        rf"""https?://[^\s"<>|()\[\]{{}}“”{_OPENS}]*[\w/=]""",
        _BRACKET_ESCAPE,
        r"[A-Z]{1,3}\$|°[CF]\b|[A-Za-z]\+\+|[CFcf]#\B",
        rf"{_ABBREVIATION}(?:{_HYPHENATED})*",
        rf"[-+]?{_DIGITS}(?:[.,:]{_DIGITS})+(?:[a-z]*{_HYPHENATED}{_WORD_TAIL})?",
        rf"[-+]\d+|\.\d+(?:{_HYPHENATED})*",
        rf"(?:[#@][A-Za-z]{_LETTER}*|{_WORD_PART}){_WORD_TAIL}",
        rf"{APOSTROPHE}(?:n{APOSTROPHE}|{english.ELIDED}\b)",
        rf"""{_OPENS}?(?:''|['"]|&#?\w{{2,8}};)|``""",
        r"\.{3,}|-{2,}|[?!]+|\*+|_+",
        r"[\x{1f1e6}-\x{1f1ff}]{2}",  # A flag.
        rf"\S(?:{_EMOJI_MODIFIER}|{_JOINED_EMOJI})*",
    )
)

# From here on, every token has one space on either side.
_SPLIT_CLITIC = (rf"([^ ])({english.CLITIC}) ", r"\1 \2 ")
_AFTER_LEXER: Rules = (
    (r"^ *| {2,}", " "),
    (f" ?{_INNER_STOP}", "."),
    _SPLIT_CLITIC,
    _SPLIT_CLITIC,  # Once more for "shouldn't've".
    *((rf"(?i)\b({head})({tail}) ", r"\1 \2 ") for head, tail in english.FUSED_WORDS),
    (r"( \d+) (\d/\d\d? )", rf"\1{_NO_BREAK_SPACE}\2"),
    (rf"( {english.NUMBERED_ABBREVIATION}) \. (\d)", r"\1. \2"),
    # An abbreviation that ends a sentence keeps its full stop, and another follows.
    (rf"([ -]{english.FINAL_ABBREVIATION}\.) (\p{{Lu}}|\n|$)", rf"\1 {_ADDED}. \2"),
    (rf"([ -]{english.ACRONYM}\.) ([\n ]*{english.SENTENCE_OPENER} )", rf"\1 {_ADDED}. \2"),
    (rf"( [A-Za-z])\. ({english.SENTENCE_OPENER} |\n|$)", r"\1 . \2"),
    (rf"""(?m)([^\s{_ENDS}…'"`’”»」』]) $""", rf"\1 {_ADDED}. "),
    (rf"(&(?:quot|#8221|rdquo);) {_ADDED}\.", r"\1"),
)

# Each turns one token into one token, so that words and spellings stay aligned.
_ESCAPE: Rules = (
    (_ADDED, ""),
    (rf"""{_OPENS}(?:"|''|&quot;)|[“„«]|&(?:#8220|ldquo);""", "``"),
    (rf"{_OPENS}'|[‘‹]|&(?:#8216|lsquo);", "`"),
    ('["”»]|&(?:quot|#8221|rdquo);', "''"),
    (f"›|{APOSTROPHE}", "'"),
    *((rf"\{bracket}", escape) for bracket, escape in BRACKETS.items()),
    (r"\.{4,}|…", "..."),
    (" -{3,4} ", " -- "),
    ("[–—―]|&(?:#821[12]|[mn]dash);", "--"),
    ("&amp;", "&"),
    ("£", "#"),
    ("€", "$"),
    ("¼", "1/4"),
    ("½", "1/2"),
    ("¾", "3/4"),
)

# Text is clearly tokenized if it shows a tokenizer's work, and nothing that one would change.
_TOKENIZED_SIGN = rf"\s(?:[,{_ENDS}]|''|``|'s|n't)(?:\s|$)|{_BRACKET_ESCAPE}"
_RAW_SIGN = any_of(rf"""
    {CAPITAL}
    ["“”‘«»—…£€()\[\]\x00-\x08\x0e-\x1f\x{{feff}}]|’\D
    {_LETTER}[,;:?।](?:\s|$)
    {_LETTER}[，。]|[，。]{_LETTER}
    (?:[a-z]{{7}}|\d|[^\x00-\x7f\PL])[.!]\s
    {_LETTER}{{2}}[.!]\s*$
    [a-z](?:n't|'s|'re|'ve|'ll)\s
    \$\d
    \w&\#?\w+;
""")

_VALID_UTF8 = r"[\x00-\x{d7ff}\x{e000}-\x{10ffff}]*"
_JOIN_WORDS: Rules = ((r"[\s\v]{2,}|[\t-\r]", " "),)
_JOIN_LINES: Rules = ((r"[ \t\v\f\r]{2,}|[\t\v\f\r]", " "), (r" ?\n[ \n]*", "\n"))
_BREAK_SENTENCES: Rules = (
    (rf"( [{_ENDS}](?: (?:''|'|-rrb-|[{_ENDS}」』]))*) ", "\\1\n"),
    (r"([?!] '')\n((?:\S+ )?(?:said|says|asked|asks) )", r"\1 \2"),
)


class Tokens(NamedTuple):
    """A batch of tokenized texts.

    Attributes:
        words: [B, None] string: what the model reads, lowercased and escaped (`-lrb-`, `n't`).
            Each is valid UTF-8, not empty, and free of ASCII whitespace.
        spellings: [B, None] string: the same tokens as the text spells them.
        starts: [B, None] int32: the number of characters before each token in its text.
        ends: [B, None] int32: likewise up to its end. A full stop that was added has no width.
    """

    words: tf.RaggedTensor
    spellings: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor

    def first(self, count: int) -> "Tokens":
        """No more than `count` tokens of each text."""
        kept = tf.where(positions(self.words) < count)[:, 0]
        lengths = tf.minimum(self.words.row_lengths(), count)
        places = tf.RaggedTensor.from_row_lengths(kept, lengths, validate=False)
        return Tokens(*(places.with_values(tf.gather(field.values, kept)) for field in self))


def tokenize(texts: tf.Tensor, tokenized: tf.Tensor | None = None) -> Tokens:
    """Tokenizes articles, each independently of the others.

    Args:
        texts: [B] string. Invalid UTF-8 is taken for Windows-1252, as in a file.
        tokenized: [B] bool: True where the format guarantees tokens. Those rows, and others that
            are clearly tokenized, are only split on ASCII whitespace.
    """
    texts, raw = _find_raw(texts, _or_false(tokenized, texts))
    spaced = _map_rows(raw, _space_article, texts)
    words = tf.strings.split(_map_rows(raw, _to_words, spaced))
    marked = _map_rows(raw, lambda rows: rewrite(rows, [(_OPENS, "")]), spaced)
    spellings = tf.strings.split(marked).values
    added = (spellings == f"{_ADDED}.") & tf.gather(raw, words.value_rowids())
    starts, ends = offsets.locate(texts, words.with_values(tf.where(added, "", spellings)))
    return Tokens(words, *map(words.with_values, (tf.where(added, ".", spellings), starts, ends)))


def as_utf8(texts: tf.Tensor) -> tf.Tensor:
    """[B] -> [B]. Invalid UTF-8 is taken for Windows-1252, as in a file."""
    return _map_rows(
        ~tf.strings.regex_full_match(texts, _VALID_UTF8),
        lambda rows: tf.strings.unicode_transcode(rows, "windows-1252", "UTF-8"),
        texts,
    )


def tokenize_to_text(texts: tf.Tensor, tokenized: tf.Tensor | None = None) -> tf.Tensor:
    """The words of `tokenize`, joined by spaces: [B] -> [B]. Faster, where that is enough."""
    texts, raw = _find_raw(texts, _or_false(tokenized, texts))
    texts = _map_rows(raw, lambda rows: _to_words(_space_article(rows)), texts)
    return tf.strings.strip(rewrite(texts, _JOIN_WORDS))


def tokenize_summaries(texts: tf.Tensor, tokenized: tf.Tensor | None = None) -> tf.Tensor:
    """Words joined by spaces, one sentence a line: [B] -> [B].

    Line breaks are sentence marks. A summary without any is split into sentences, unless
    `tokenized` is True for it. Blank lines are dropped.
    """
    tokenized = _or_false(tokenized, texts)
    texts, raw = _find_raw(texts, tokenized)
    texts = _map_rows(raw, lambda rows: _to_words(_space_tokens(rewrite(rows, _CLEAN))), texts)
    texts = tf.strings.strip(rewrite(texts, _JOIN_LINES))
    unmarked = ~tokenized & ~contains(texts, r"\n")
    return _map_rows(unmarked, lambda rows: rewrite(rows, _BREAK_SENTENCES), texts)


def rewrite(texts: tf.Tensor, rules: Rules) -> tf.Tensor:
    """Applies each rule in turn, to every match in every string."""
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def contains(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    """Whether `pattern` matches anywhere in each string."""
    return tf.strings.regex_full_match(texts, f"(?s:.*)(?:{pattern})(?s:.*)")


def _or_false(flags: tf.Tensor | None, texts: tf.Tensor) -> tf.Tensor:
    return tf.zeros_like(texts, tf.bool) if flags is None else tf.convert_to_tensor(flags, tf.bool)


def _map_rows(
    chosen: tf.Tensor, function: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor
) -> tf.Tensor:
    """Applies `function` to the chosen rows, and spends nothing on the others."""
    indices = tf.where(chosen)
    return tf.tensor_scatter_nd_update(texts, indices, function(tf.gather_nd(texts, indices)))


def _find_raw(texts: tf.Tensor, tokenized: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The texts as valid UTF-8, and [B] bool: which of them need tokenizing."""
    texts = as_utf8(tf.convert_to_tensor(texts, tf.string))
    unknown = tf.where(tokenized, "", texts)
    return texts, ~tokenized & (contains(unknown, _RAW_SIGN) | ~contains(unknown, _TOKENIZED_SIGN))


def _space_article(texts: tf.Tensor) -> tf.Tensor:
    texts = rewrite(texts, _CLEAN)
    for full, longest in _WRAP_WIDTHS:
        texts = _unwrap(texts, full, longest)
    careful = contains(texts, CAPITAL) & ~contains(texts, _CARELESS)
    texts = _map_rows(careful, lambda rows: rewrite(rows, _JOIN_BEFORE_LOWERCASE), texts)
    return _space_tokens(rewrite(texts, _JOIN_UNFINISHED))


def _unwrap(texts: tf.Tensor, full: int, longest: int) -> tf.Tensor:
    midway = rf"[^{_ENDS}\s] *\n *\p{{Ll}}| (?i:{english.UNFINISHED}) *\n *\S"
    broken = rf"(?m:^).{{{full - 1},}}(?:{midway})"
    wrapped = ~contains(texts, rf"(?m:^).{{{longest + 1}}}") & contains(texts, broken)
    rules = (
        (r"(?m) +$|^ +", ""),
        (rf"(?m)^(.{{{full},}})\n", r"\1 "),  # Of a blank line's two breaks, one remains.
        (r"(.)\n(\p{Ll})", r"\1 \2"),
    )
    return _map_rows(wrapped, lambda rows: rewrite(rows, rules), texts)


def _space_tokens(texts: tf.Tensor) -> tf.Tensor:
    """Puts spaces between the tokens of clean text, keeping their spelling and the lines."""
    return rewrite(texts, (*_BEFORE_LEXER, (rf"{_TOKEN}|\n", r"\0 "), *_AFTER_LEXER))


def _to_words(spaced: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(rewrite(spaced, _ESCAPE), encoding="utf-8")
