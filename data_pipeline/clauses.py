"""Which of an article's sentences can stand in a summary, and where one may be cut short.

These rules guard the meaning. Whether what remains is grammatical is for a model to judge.
"""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline import english
from data_pipeline.furniture import is_furniture
from data_pipeline.grouping import (
    Segments,
    group_sizes,
    latest,
    padded,
    positions,
    shifted,
)
from data_pipeline.sentences import SENTENCE_END
from data_pipeline.tokenization import CAPITAL, Tokens, contains
from data_pipeline.word_classes import ESSENTIAL, Class, among, classify
from data_pipeline.word_features import sentence_starts, word_sizes

_FEWEST_WORDS = 6
_FEWEST_PROPER_SENTENCES = 3
_TERSE, _WORDY = 10, 16  # Words in a sentence, and in an article's mean sentence.
_FEWEST_DROPPED = 3
_LONGEST_QUOTATION = 120  # Tokens. A quote that is still open then was never closed.
_AUXILIARY = english.any_of("is are was were has have had do does did")
_PERIOD = english.any_of("[a-z]+day week(?:end)? month year morning evening summer winter")
_PHOTO_POINTER = english.any_of(
    "pictured left right above below centre center inset top bottom l r"
)

_matches = tf.strings.regex_full_match


class Clauses(NamedTuple):
    """All are [B, I], and 0 or False on padding. A clause runs from `first` to a token."""

    prose: tf.Tensor  # The token is no furniture.
    first: tf.Tensor  # Where the prose of its sentence begins.
    last: tf.Tensor  # Where that sentence ends, or the last token that was read.
    words: tf.Tensor  # The clause's length, in words between spaces.
    ends_word: tf.Tensor  # A space follows the token.
    ends_sentence: tf.Tensor
    cut: tf.Tensor  # The sentence may end after the token, at a comma or a dash.
    sound: tf.Tensor  # The clause is a statement, with no open quote and no word of a photograph.
    follows: tf.Tensor  # Its sentence cannot open a summary.
    needs_previous: tf.Tensor  # Nor stand without the sentence before it.
    antecedent: tf.Tensor  # For "he" or "they": 1 + the position of the word that it stands for.
    classes: tf.Tensor  # See `word_classes`.


def find_clauses(article: Tokens, limit: int) -> Clauses:
    """Of the first `limit` tokens. A sentence that goes on beyond them has no end and no cuts."""
    article = article.first(limit + 1)
    text = _Text(article)
    sentences, place = text.sentences, positions(article.words)
    origin = tf.range(tf.size(place)) - place
    finished = tf.gather(place, sentences.last) < limit
    follows, needs_previous, antecedent = _dependence(text)
    flat = Clauses(
        prose=text.prose,
        first=text.first - origin,
        last=tf.minimum(sentences.last - origin, limit - 1),
        words=sentences.so_far(text.prose & (~text.touches | text.begins)),
        ends_word=~text.after(text.touches, False),
        ends_sentence=text.prose & text.after(sentences.starts, True),
        cut=_cuts(text) & finished,
        sound=_is_sound(text),
        follows=follows,
        needs_previous=needs_previous,
        antecedent=tf.maximum(antecedent - origin + 1, 0),
        classes=text.classes,
    )
    return padded(article.words, flat, limit)


class _Text:
    """What the rules share, on the S flat tokens."""

    def __init__(self, article: Tokens) -> None:
        self.words, self.rows = article.words.values, article.words.value_rowids()
        self.classes = classify(self.words)
        sentences = self.sentences = Segments(sentence_starts(article.words))
        prose = ~is_furniture(article, sentences, self.classes)
        # A text of nothing but furniture is still owed a summary.
        self.prose = prose | ~self.in_row(prose)
        self.begins = self.prose & tf.equal(sentences.so_far(self.prose), 1)
        self.first = tf.maximum(latest(self.begins), sentences.first)
        self.touches = tf.equal(article.starts.values, self.before(article.ends.values, -1))

        self.is_written = article.ends.values > article.starts.values

        self._distinct, self._index = tf.unique(self.words)
        self.is_word = tf.gather(word_sizes(self._distinct) > 0, self._index) & self.prose
        self.is_word &= ~self.has(Class.OPENING_BRACKET | Class.CLOSING_BRACKET)
        opening = tf.where(self.begins, article.spellings.values, "")
        cased = self.in_row(contains(opening, CAPITAL))
        self.lowercase_start = cased & _matches(opening, r"\p{Ll}+|[,;:'’].?")

        place = tf.range(tf.size(self.words))
        mark = latest(self.has(Class.OPENING_QUOTE | Class.CLOSING_QUOTE))
        opened = tf.gather(self.has(Class.OPENING_QUOTE), tf.maximum(mark, 0))
        near = place - mark <= tf.minimum(positions(article.words), _LONGEST_QUOTATION)
        self.quoted = opened & near

    def has(self, wanted: Class) -> tf.Tensor:
        return among(self.classes, wanted)

    def spelled(self, pattern: str) -> tf.Tensor:
        return tf.gather(_matches(self._distinct, pattern), self._index)

    def before(self, values: tf.Tensor, beyond: object) -> tf.Tensor:
        return shifted(values, self.rows, -1, beyond)

    def after(self, values: tf.Tensor, beyond: object, offset: int = 1) -> tf.Tensor:
        return shifted(values, self.rows, offset, beyond)

    def in_clause(self, flags: tf.Tensor) -> tf.Tensor:
        return self.sentences.so_far(flags & self.prose) > 0

    def in_row(self, flags: tf.Tensor) -> tf.Tensor:
        found = tf.math.segment_max(tf.cast(flags, tf.int32), self.rows)
        return tf.gather(found, self.rows) > 0


def _is_sound(text: _Text) -> tf.Tensor:
    sentences = text.sentences
    starts_quoted = sentences.any(text.begins & text.before(text.quoted, False))
    # With no words outside its quotes, a sentence does not say who spoke.
    unattributed = sentences.so_far(text.is_word & ~text.quoted) < 2
    open_brackets = sentences.so_far(text.prose & text.has(Class.OPENING_BRACKET))
    open_brackets -= sentences.so_far(text.prose & text.has(Class.CLOSING_BRACKET))
    set_off = text.before(text.has(Class.OPENING_BRACKET | Class.COMMA), False)
    closed = text.after(text.has(Class.CLOSING_BRACKET | Class.COMMA), False)
    photo = (text.spelled(_PHOTO_POINTER) & set_off & closed) | (text.words == "pictured")
    question = (text.words == "?") & ~text.quoted
    announces = (text.words == ":") & text.after(text.spelled(SENTENCE_END), True)
    # A stray full stop leaves two halves, of which the second starts in lowercase.
    fragment = sentences.any(text.lowercase_start | text.after(text.lowercase_start, False))
    # Among sentences that end properly, one without its own full stop is a caption or a heading.
    proper = text.spelled(SENTENCE_END) & text.is_written & text.touches
    has_prose = group_sizes(tf.cast(text.rows, tf.int32), proper) >= _FEWEST_PROPER_SENTENCES
    caption = has_prose & ~sentences.any(
        proper | (text.spelled(r".+\.") & text.after(~text.is_written, False))
    )
    # Among long sentences, a terse one with no sure verb is often a label or an aside.
    words, row = sentences.so_far(text.is_word), tf.cast(text.rows, tf.int32)
    wordy = group_sizes(row, text.is_word) >= _WORDY * group_sizes(row, text.begins)
    has_verb = text.in_clause(text.has(Class.MODAL | Class.ATTRIBUTION) | text.spelled(_AUXILIARY))
    fragment |= wordy & (words <= _TERSE) & ~has_verb
    return (
        (words >= _FEWEST_WORDS)
        & tf.equal(open_brackets, 0)
        & ~(starts_quoted | text.quoted | unattributed | fragment | caption)
        & ~text.in_clause(photo | announces)
        & ~sentences.any(question)
    )


def _cuts(text: _Text) -> tf.Tensor:
    """[S] bool: where the rest of the sentence may go.

    Cuts with no punctuation, as before "after" or "in", gain no ROUGE and break sentences.
    """
    sentences = text.sentences
    comma, dash = text.has(Class.COMMA), text.has(Class.DASH)
    past = text.spelled(".{3,}ed|found")
    words_to_come = sentences.to_come(text.is_word)
    # Whatever the verb, ", the company cautioned." says who spoke.
    tag = past & text.in_clause(comma) & (words_to_come < 1) & (_since(comma) <= _FEWEST_WORDS)
    aside = text.has(Class.ASIDE) | text.spelled(".{2,}ing")
    tag &= ~tf.gather(text.after(aside, False), tf.maximum(latest(comma), 0))
    as_long_as = text.spelled("long|case|event|subject") & text.after(
        text.spelled("as|of|that|to"), False
    )
    essential = text.has(ESSENTIAL) | tag | as_long_as
    modal = text.in_clause(text.has(Class.MODAL))
    conditional = modal & (sentences.to_come(text.spelled("when|after|before|while")) > 0)
    # A quoted sentence cannot be cut, and a subordinate clause needs its main one.
    unfinished = sentences.any(text.begins & text.has(Class.SUBORDINATOR)) & ~text.in_clause(comma)
    free = (
        (text.is_word | text.has(Class.CLOSING_QUOTE | Class.CLOSING_BRACKET))
        & ~text.before(comma, False)
        & (words_to_come >= _FEWEST_DROPPED)
        & (sentences.to_come(essential) < 1)
        & ~(conditional | unfinished)
    )

    apposition = text.spelled("an?|the|one") & (sentences.to_come(comma) < 1)
    apposition &= ~text.before(text.before(text.in_clause(comma), False), False)
    at_comma = text.after(comma, False) & text.after(aside | apposition, False, 2)
    lone_dash = dash & tf.equal(sentences.so_far(dash) + sentences.to_come(dash), 1)
    return free & (at_comma | text.after(lone_dash, False))


def _dependence(text: _Text) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """[S]: `follows`, `needs_previous`, and the flat place of the antecedent or -1."""
    sentences = text.sentences
    outside = text.is_word & ~text.quoted
    connective = text.has(Class.CONNECTIVE)
    # The subject is the first word outside quotes, after any "But".
    subject = outside & ~connective & tf.equal(sentences.so_far(outside & ~connective), 1)
    content = text.is_word & ~text.spelled(f"{english.FUNCTION_WORD}|(?i:{english.TITLE})\\.?")
    after_comma = text.before(text.has(Class.COMMA), False) & text.spelled("he|she|they") & outside
    person = sentences.any((subject & text.has(Class.PERSON)) | after_comma)
    number = sentences.so_far(text.is_word)
    retort = outside & tf.equal(number, 1) & connective & text.has(Class.CONTRAST)
    date = (text.words == "this") & text.after(text.spelled(_PERIOD), False)
    needs_previous = sentences.any((subject & text.has(Class.POINTER) & ~date) | retort)
    additive = text.spelled("also|addition") & (number <= _FEWEST_WORDS)
    linked = sentences.any(outside & ((connective & tf.equal(number, 1)) | additive))

    # A pronoun is taken for the first named thing of the last sentence that had no such pronoun.
    topic = content & ~text.quoted & tf.equal(sentences.so_far(content & ~text.quoted), 1) & ~person
    antecedent = tf.where(person, latest(topic), -1)
    return person | needs_previous | linked, needs_previous, antecedent


def _since(flags: tf.Tensor) -> tf.Tensor:
    return tf.range(tf.size(flags)) - latest(flags)
