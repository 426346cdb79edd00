"""A model's words to text for people, in core TensorFlow ops so that it can be exported.

The work is done on the flat words of a whole batch: S source words and T output words.
"""

import tensorflow as tf

from data_pipeline import english
from data_pipeline.grouping import shifted
from data_pipeline.sentences import SENTENCE_END
from data_pipeline.tokenization import BRACKETS, CAPITAL, Rules, Tokens, contains, rewrite

_matches = tf.strings.regex_full_match

_UNESCAPE: Rules = (
    *((f"(?i){escape}", bracket) for bracket, escape in BRACKETS.items()),
    ("``|''", '"'),
    ("`", "'"),
)

_QUOTE = "``?|''?"
_OPENING = "``?|-l[rsc]b-|[¿¡]"
_CLOSING = "''?|-r[rsc]b-"
_FULL_WIDTH = "[，。．｡、；：！？（）「」『』《》]"
_NO_SPACE_AFTER = f"{_OPENING}|{_FULL_WIDTH}"
_NO_SPACE_BEFORE = f"{SENTENCE_END}|{_CLOSING}|{_FULL_WIDTH}|{english.CLITIC}|[,;:%،؛°²³®™]|°[cf]"
# Patterns over two words, with a space between them, that are written as one.
_FUSED_PAIR = "|".join(
    (r"(?:[a-z]{0,3}\p{Sc}|#) \.?\d.*", *(" ".join(halves) for halves in english.FUSED_WORDS))
)
# After one of these, or at the start, a capital may be due to a word's place alone.
_BEFORE_CAPITAL = rf"|{SENTENCE_END}|{_QUOTE}|{_OPENING}|-rrb-|--?|\.\.\.|[:|•*]"
_CAPITALIZED = r"\p{Lu}\P{Lu}*"


def unescape(words: tf.Tensor) -> tf.Tensor:
    """Turns Stanford's escapes back into brackets and straight quotes, in any shape of tensor."""
    return rewrite(words, _UNESCAPE)


def detokenize(words: tf.RaggedTensor, source: Tokens) -> tf.Tensor:
    """Cases and punctuates summaries, spelling words as their articles do.

    Args:
        words: [B, None] string: the model's output.
        source: The tokenized articles.

    Returns:
        [B] string, each on one line.
    """
    return tf.strings.strip(tf.strings.reduce_join(words.with_values(spell(words, source)), 1))


def spell(words: tf.RaggedTensor, source: Tokens) -> tf.Tensor:
    """The pieces of `detokenize`: [T] string, each flat word with any space before it."""
    words = words.with_row_splits_dtype(tf.int64)
    flat, previous = words.values, _neighbours(words, -1)  # [T]

    spelled, attested = _spell_as_source(words, source)
    spelled = tf.where(attested, spelled, _spell_by_rule(spelled, previous))
    # A summary may copy one quote of a pair and generate the other, so all are made straight.
    spelled = tf.where(_matches(flat, _QUOTE), flat, spelled)
    spelled = tf.where(_matches(flat, english.CLITIC), rewrite(spelled, [("’", "'")]), spelled)
    # Only the article can tell whether a sentence goes on after a quoted question.
    after_question = (previous == "''") & _matches(_neighbours(words, -2), "[?!]+")
    starts = _starts_sentence(words) & ~(after_question & attested)
    spelled = tf.where(starts, _capitalize(spelled), spelled)
    # An abbreviation's full stop also ends its sentence, and a heading's colon needs none.
    spelled = tf.where((flat == ".") & _matches(previous, r".*[^.]\.|:"), "", spelled)

    attached = (
        _matches(flat, _NO_SPACE_BEFORE)
        | _matches(previous, _NO_SPACE_AFTER)
        | _matches(previous + " " + flat, _FUSED_PAIR)
        | _attached_in_source(words, source)
    )
    pieces = tf.where(attached, "", " ") + unescape(spelled)
    return rewrite(pieces, [(r"[\s\v\pZ\x{85}]+", " "), (" $", "")])


def _neighbours(rows: tf.RaggedTensor, offset: int) -> tf.Tensor:
    """For each flat value, the one `offset` places on in its row, or "" beyond the row."""
    return shifted(rows.values, rows.value_rowids(), offset, "")


def _attached_in_source(words: tf.RaggedTensor, source: Tokens) -> tf.Tensor:
    """[T] bool: the article writes this word and the one before it with no space between."""
    previous_ends = shifted(source.ends.values, source.ends.value_rowids(), -1, -1)
    touches = tf.equal(source.starts.values, previous_ends)
    # A space that is missing after a sentence or beside a quote is a slip, and is not copied.
    touches &= ~_matches(_neighbours(source.words, -1), f"{SENTENCE_END}|{_QUOTE}|-rrb-")
    touches &= ~_matches(source.words.values, _QUOTE)
    votes = tf.where(touches, "attached", "apart")
    return _vote(_contexts(source.words)[2], votes, _contexts(words)[2]) == "attached"


def _contexts(rows: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """Keys for each flat word: alone, with the next, with the previous, and with both."""
    alone = tf.strings.as_string(rows.value_rowids()) + " " + rows.values
    previous, following = " " + _neighbours(rows, -1), " " + _neighbours(rows, 1)
    return alone, alone + following, alone + previous, alone + previous + following


def _spell_as_source(words: tf.RaggedTensor, source: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
    """[T] spellings, and [T] bool: whether each comes from an article that has capitals."""
    spellings = source.spellings.values  # [S]
    previous = _neighbours(source.words, -1)
    after_speech = (_neighbours(source.words, -2) == ",") & (previous == "''")
    opens = _matches(previous, _BEFORE_CAPITAL) & ~after_speech
    capitalized = opens & _matches(spellings, _CAPITALIZED)
    common = capitalized & _matches(source.words.values, english.COMMON_WORD)
    following = _neighbours(source.spellings, 1)
    before_name = _matches(following, _CAPITALIZED)
    # Datelines and headings, such as "LOS ANGELES".
    after_capitals = _matches(_neighbours(source.spellings, -1), r"\p{Lu}{2,}")
    shouted = (opens | after_capitals) & _matches(spellings, r"\p{Lu}{4,}")
    shouted |= opens & _matches(spellings + " " + following, r"\p{Lu}{2,} \p{Lu}{4,}")
    # "New" in "New York is" is trusted before "york", but says nothing of "new" elsewhere.
    name_opening = capitalized & before_name & ~_matches(source.words.values, english.FUNCTION_WORD)
    reliable = ~capitalized & ~shouted
    guesses = tf.where(common, source.words.values, spellings)

    alone, with_next, with_previous, with_both = zip(
        _contexts(source.words), _contexts(words), strict=True
    )
    spelled, found = words.values, tf.zeros_like(words.values, tf.bool)
    # From the weakest evidence to the strongest. The same previous word gives the same reason
    # for a capital, so there the first words of sentences count too.
    for (source_keys, keys), candidates, voters in (
        (alone, guesses, tf.ones_like(reliable)),
        (alone, spellings, reliable),
        (with_previous, spellings, ~shouted),
        (with_next, spellings, reliable | name_opening),
        (with_both, spellings, ~shouted),
    ):
        winners = _vote(source_keys[voters], candidates[voters], keys)
        spelled = tf.where(winners != "", winners, spelled)
        found |= winners != ""

    has_capital = source.spellings.with_values(contains(spellings, CAPITAL))
    return spelled, found & tf.gather(tf.reduce_any(has_capital, axis=1), words.value_rowids())


def _vote(keys: tf.Tensor, candidates: tf.Tensor, queries: tf.Tensor) -> tf.Tensor:
    """For each query, the commonest candidate under that key (the earliest in a tie), or ""."""
    count = tf.size(keys, tf.int64)
    distinct, key_ids = tf.unique(tf.concat([keys, queries], 0), tf.int64)
    _, ballot_ids, votes = tf.unique_with_counts(keys + " " + candidates, tf.int64)
    # One integer holds both the votes and the position, counted from the end; 0 means none.
    scores = tf.gather(votes, ballot_ids) * (count + 1) + count - tf.range(count, dtype=tf.int64)
    best = tf.math.unsorted_segment_max(scores, key_ids[:count], tf.size(distinct))
    from_end = tf.maximum(tf.gather(best, key_ids[count:]), 0) % (count + 1)
    return tf.gather(tf.concat([candidates, [""]], 0), count - from_end)


def _spell_by_rule(words: tf.Tensor, previous: tf.Tensor) -> tf.Tensor:
    """Capitals that need no article: "I", "U.S.", "Monday", "Mr. Smith"."""
    acronym = _matches(words, rf"{english.ACRONYM}\.") & ~_matches(words, english.LOWERCASE_ACRONYM)
    after_title = _matches(previous, rf"(?i){english.TITLE}\.")
    name = after_title & ~_matches(words, f"{english.FUNCTION_WORD}|said")
    words = tf.where(name | _matches(words, english.ALWAYS_CAPITALIZED), _capitalize(words), words)
    return tf.where(acronym, tf.strings.upper(words), words)


def _starts_sentence(words: tf.RaggedTensor) -> tf.Tensor:
    """[T] bool: the first word of each sentence, not counting quotes, brackets and dashes."""
    counted = ~_matches(words.values, f"{_OPENING}|{_CLOSING}|--?|[•*]")
    previous = _neighbours(tf.ragged.boolean_mask(words, words.with_values(counted)), -1)
    return tf.tensor_scatter_nd_update(
        tf.zeros_like(counted), tf.where(counted), _matches(previous, f"|{SENTENCE_END}")
    )


def _capitalize(words: tf.Tensor) -> tf.Tensor:
    """Raises first letters, except in "iPhone", in addresses, and in Georgian, which has none."""
    plain = _matches(words, r"\p{Ll}\P{Lu}*") & ~contains(words, r"^www\.|://|@|\p{Georgian}")
    initials = tf.strings.upper(rewrite(words, [("(?s)^(.).*", r"\1")]), encoding="utf-8")
    return tf.where(plain, initials + rewrite(words, [("(?s)^.(.*)", r"\1")]), words)
