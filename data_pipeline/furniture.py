"""What a page holds besides the article's prose: bylines, datelines, prefixes and prompts.

Patterns see one sentence, as its tokens' spellings with a space after each.
"""

import tensorflow as tf

from data_pipeline.english import any_of
from data_pipeline.grouping import Segments, group_sizes, number_pairs, shifted
from data_pipeline.tokenization import CAPITAL, Rules, Tokens, contains, rewrite
from data_pipeline.word_classes import ESSENTIAL, Class, among

_matches = tf.strings.regex_full_match

_OPEN, _CLOSE = r"(?:\(|(?i:-lrb-)) ", r"(?:\)|(?i:-rrb-)) "
_DASH = "(?:--?|[–—―]|&[mn]dash;) "
_TOKEN = r"(?:\S+ )"
_NAME = r"(?:\p{Lu}\S* )"
_CAPITALS = r"(?:\p{Lu}[\p{Lu}.'’-]{2,} )"
_AGENCY = any_of(r"cnn\S* ap afp reuters upi pa aap dpa efe xinhua bloomberg \S+\.com")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? "
_DAY = r"\d\d?(?:st|nd|rd|th)? "
_DATE = rf"(?:[a-z]+day (?:, )?)?(?:{_MONTH}{_DAY}|{_DAY}{_MONTH})(?:, )?\d{{4}} "
_TIME = r"\d\d?[:.]\d\d (?:[ap]\.?m\.? )?(?:[a-z]{1,3}t |utc )?"
_STAMP = rf"(?i:(?:{_DATE}|{_TIME}|(?:[,|:]|at|on|last|first|updated|published|posted) )+)"
_AUTHORS = rf"(?:By|BY) :? ?{_NAME}(?:{_NAME}|(?:[,|&]|and|for|in|of|de|van|von|the) )*"
_PROMPT = r"(?i:scroll down (?:for|to (?:see|watch)) (?:the )?(?:full )?videos? )"

# A sentence that begins with one of these is furniture to its end.
_NOTICE = "|".join(
    (
        r"(?:editor ['’]s note|read more|read also|see also|related|watch|more|video) : ",
        r"(?:photo(?:graph)?|image|picture|credit|source|file photo)s?(?: credit)? : ",
        r"(?:click|tap) here |follow (?:us|\S+ \S+) on |sign up (?:for|to) |subscribe (?:to|now) ",
        r"share this |e-mail to a friend |scroll down |copyright (?:©|\d{4}) |© ",
        r"(?:additional )?(?:reporting|editing) by ",
        r".* (?:contributed to this (?:report|story|article)|all rights reserved) ",
        r".*click here |(?:watch|see|read|learn) [^«]*» |share your ",
    )
)
_WHOLE = "|".join(
    (
        f"(?i:{_NOTICE}).*",
        rf"(?:{_AUTHORS})?{_STAMP}?(?:\. )?",
        r"(?i:by|advertisement|story continues below(?: advertisement)?) (?:\. )?",
    )
)
# Lowercased text cannot show its names, so there a byline is known by its place and shortness.
_LOWERCASE_BYLINE = r"by (?:[^\s\d,]+ ){2,11}\. "
_BYLINE_SENTENCES = 3

_PROMPT_OR_BULLET: Rules = ((rf"^(?:{_PROMPT}(?:\.\.\. )?|[•*·|] |{_DASH})", ""),)
_PLACE = r"(?:[^\s,]+ ){1,3}(?:, (?:[^\s,]+ ){1,3})?"
_DATELINES = (
    rf"{_TOKEN}{{0,7}}?{_OPEN}(?i:{_AGENCY}) {_CLOSE}{_DASH}",
    rf"(?:{_PLACE})??{_OPEN}(?i:cnn|ap|afp|reuters) {_CLOSE}(?:: )?",
    rf"(?:{_NAME}|, |\d+ ){{0,7}}{_OPEN}{_TOKEN}{{1,3}}?{_CLOSE}{_DASH}",
    rf"{_OPEN}{_NAME}{{1,4}}{_CLOSE}",
    rf"{_CAPITALS}{{1,3}}(?:, (?:{_NAME}|\d+ |, ){{1,4}})?{_DASH}",
)
_DATELINE: Rules = ((f"^(?:{'|'.join(_DATELINES)})", ""),)
_DATELINE_SENTENCES = 8  # Headings and bylines may come first.

_LABEL_TOKENS = 5
# Before a colon, these say who speaks or how far to believe what follows.
_SOURCE = any_of("""
    police officials? study survey poll analysis opinion court judge witness(?:es)? experts?
    myth rumou?r fiction theory allegation question answer q a prosecutors? lawyers? doctors?
""")


def is_furniture(article: Tokens, sentences: Segments, classes: tf.Tensor) -> tf.Tensor:
    """[S] bool, for the flat tokens of `article` and their `word_classes`.

    It holds for whole sentences and for their beginnings.
    """
    spelled = sentences.rows(article.spellings.values)
    texts = tf.strings.reduce_join(spelled, 1, separator=" ") + " "
    row = tf.gather(article.words.value_rowids(), sentences.heads)
    number = tf.range(tf.size(row)) - tf.searchsorted(row, row)
    rest = rewrite(texts, _PROMPT_OR_BULLET)
    early = tf.where(number < _DATELINE_SENTENCES, rest, "")
    undated = rewrite(early, _DATELINE)
    # "NASA -- the agency -- said" and "The Associated Press (AP) said" go on in lowercase.
    goes_on = _matches(undated, r"\p{Ll}+ .*") & contains(early, CAPITAL)
    rest = tf.where((undated != early) & ~goes_on, undated, rest)
    whole = _matches(rest, _WHOLE) | shifted(_matches(early, r"(?i)by \. "), row, -1, False)
    whole |= (number < _BYLINE_SENTENCES) & _matches(early, _LOWERCASE_BYLINE)
    rest = tf.where(whole, "", rest)
    kept = tf.strings.length(rest) - tf.strings.length(rewrite(rest, [(" ", "")]))
    prefixed = sentences.last - tf.range(tf.size(classes)) >= tf.gather(kept, sentences.index)
    return prefixed | _is_caption_label(article, sentences, classes, ~prefixed)


def _is_caption_label(
    article: Tokens, sentences: Segments, classes: tf.Tensor, prose: tf.Tensor
) -> tf.Tensor:
    """As in "Rescued: The crew came ashore". A speaker's name before a colon is no such label."""
    words, spellings = article.words.values, article.spellings.values
    colon = (words == ":") & prose
    place = sentences.so_far(prose)
    label = prose & tf.equal(sentences.so_far(colon), tf.cast(colon, tf.int32))
    ends_label = label & colon & (place <= _LABEL_TOKENS)
    label &= sentences.any(ends_label)

    same_word = number_pairs(article.words.value_rowids(), tf.unique(words).idx)
    capital = _matches(spellings, r"\p{Lu}.*")
    is_name = group_sizes(same_word, capital & (place > 1) & ~label) > 0
    recurs = group_sizes(same_word, label & tf.equal(place, 1)) > 1
    names_source = (
        is_name
        | (recurs & ~colon)
        | (capital & (place > 1))
        | _matches(tf.where(label, words, ""), _SOURCE)
        | among(classes, ESSENTIAL | Class.OPENING_QUOTE | Class.PERSON)
    )
    after = prose & ~label
    speech = among(classes, Class.SPEAKER) | (
        tf.equal(sentences.so_far(after), 1) & among(classes, Class.OPENING_QUOTE)
    )
    # In cased text, a lowercase word after the colon carries the same sentence on.
    carries_on = tf.equal(sentences.so_far(after), 1) & ~capital & sentences.any(label & capital)
    return label & ~sentences.any((label & names_source) | (after & (speech | carries_on)))
