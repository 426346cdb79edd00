"""The closed classes of English words that decide what a sentence may lose."""

import enum

import tensorflow as tf


class Class(enum.IntFlag):
    NEGATION = enum.auto()
    CONDITION = enum.auto()
    ATTRIBUTION = enum.auto()  # Shows that something is only said, and by whom.
    CONTRAST = enum.auto()
    MODAL = enum.auto()
    SPEAKER = enum.auto()
    PERSON = enum.auto()  # Stands for someone who was named before.
    POINTER = enum.auto()  # Stands for something in the sentence just before.
    CONNECTIVE = enum.auto()
    SUBORDINATOR = enum.auto()  # Opens a sentence whose main clause is still to come.
    ASIDE = enum.auto()  # After a comma, begins a part that the sentence can do without.
    COMMA = enum.auto()
    DASH = enum.auto()
    OPENING_QUOTE = enum.auto()
    CLOSING_QUOTE = enum.auto()
    OPENING_BRACKET = enum.auto()
    CLOSING_BRACKET = enum.auto()


ESSENTIAL = Class.NEGATION | Class.CONDITION | Class.ATTRIBUTION | Class.CONTRAST

_VERBS_OF_SAYING = """
    acknowledge accuse add admit advise allege announce argue assert believe caution claim comment
    complain conclude confirm contend declare disclose estimate explain fear indicate insist
    maintain note predict promise recall remark report reveal speculate state stress suggest suspect
    vow warn
"""
_WORDS = {
    Class.NEGATION: """
        not n't no never none nor neither nobody nothing nowhere no-one without cannot hardly barely
        scarcely deny denies denied denying denial false falsely untrue wrongly mistakenly hoax fake
        unconfirmed unproven unfounded disputed
    """,
    Class.CONDITION: """
        if unless provided providing assuming supposing until till whether except excluding barring
        depending pending otherwise should only once condition conditional contingent permitting
        whenever
    """,
    Class.ATTRIBUTION: " ".join(
        f"{verb} {verb}s {verb}es {verb.removesuffix('e')}ed" for verb in _VERBS_OF_SAYING.split()
    )
    + """
        say says said saying tell tells told write writes wrote testified admitted replied tweeted
        according per citing reportedly allegedly apparently supposedly purportedly heard emerged
        learned understands understood thinks thought shows show showed finds sources rumors rumours
    """,
    Class.CONTRAST: "but although though however yet instead rather whereas",
    Class.MODAL: "will wo 'll would 'd can ca could may might must shall",
    Class.SPEAKER: "i me my we us our you your",
    Class.PERSON: "he she his her they their him them",
    Class.POINTER: "it its this that these those such both neither here others another",
    Class.CONNECTIVE: """
        but and or nor however yet so also meanwhile instead then still nevertheless nonetheless
        moreover furthermore additionally besides thus therefore hence indeed likewise similarly
        otherwise consequently plus later afterwards now
    """,
    Class.SUBORDINATOR: """
        after although as because before despite following if once since though unless until when
        whenever where whereas while whilst with
    """,
    Class.ASIDE: """
        which who whose whom where when while whilst as after before and with including following
        because despite amid during
    """,
    Class.COMMA: ",",
    Class.DASH: "-- - ;",
    Class.OPENING_QUOTE: "`` `",
    Class.CLOSING_QUOTE: "'' '",
    Class.OPENING_BRACKET: "-lrb- -lsb- -lcb-",
    Class.CLOSING_BRACKET: "-rrb- -rsb- -rcb-",
}
_LEXICON: dict[str, int] = {}
for _class, _words in _WORDS.items():
    for _word in _words.split():
        _LEXICON[_word] = _LEXICON.get(_word, 0) | _class.value


def classify(words: tf.Tensor) -> tf.Tensor:
    """[S] lowercased tokens -> [S] int32, the union of each one's classes."""
    # Unlike a hash table, this is no resource that a SavedModel would have to track.
    index = tf.unique(tf.concat([list(_LEXICON), words], 0)).idx[len(_LEXICON) :]
    return tf.gather([*_LEXICON.values(), 0], tf.minimum(index, len(_LEXICON)))


def among(classes: tf.Tensor, wanted: Class) -> tf.Tensor:
    """Whether each token is of any of the `wanted` classes."""
    return tf.bitwise.bitwise_and(classes, wanted.value) > 0
