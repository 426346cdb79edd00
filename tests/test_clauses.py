"""The rules that say what a summary may take from an article. They need no model."""

import pytest
import tensorflow as tf

from data_pipeline.clauses import find_clauses
from data_pipeline.tokenization import tokenize

BODY = "The ferry stopped on Monday after a fault."


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def graph(texts):
    article = tokenize(texts)
    return article, find_clauses(article, 64)


def clauses_of(text, where):
    """The text of each clause that ends where `where(clauses)` holds, in the middle of a batch."""
    article, clauses = graph(tf.constant(['He said: "Wait', text, "and no more"]))
    starts, ends = article.starts[1].numpy(), article.ends[1].numpy()
    first = clauses.first[1].numpy()
    return [text[starts[first[i]] : ends[i]] for i in where(clauses)[1].numpy().nonzero()[0]]


@pytest.mark.parametrize(
    "furniture",
    [
        "By Ann Lee\n",
        "By Ann Lee and Bo van Dam for MailOnline\n",
        "By . Ann Lee . PUBLISHED: . 14:11 EST, 25 October 2013 . | . ",
        "Friday, January 4, 2019\n\n",
        "Last updated at 10:15 PM on 3rd May 2011\n",
        "(CNN) -- ",
        "(CNN)",
        "(The Harbour Reporter)",
        "London, England (CNN) -- ",
        "WASHINGTON (AP) — ",
        "LONDON, Jan 5 (Reuters) - ",
        "NEW YORK — ",
        "OSLO: ",
        "Stranded: ",
        "Out of action: ",
        "Scroll down for video\n",
        "Scroll down for video ",
        "Editor's note: Ann Lee writes about ships for this site.\n",
        "Photo: Ann Lee/Getty Images\n",
        "Click here for all the latest ferry news.\n",
        "CNN's Ann Lee contributed to this report.\n",
    ],
)
def test_furniture_is_left_out(furniture):
    assert clauses_of(furniture + BODY, lambda c: c.ends_sentence) == [BODY]


@pytest.mark.parametrize(
    "sentence",
    [
        "By Monday, the ferry had stopped running.",
        "By law the ferry must stop in a storm.",
        "By 2030 the ferry will be electric.",
        "The Associated Press (AP) reported the fault first.",
        "NASA -- the space agency -- bought the ferry.",
        "Police: The captain was drunk on the bridge.",
        "Myth: Ferries cannot sink in calm water.",
        "Ann Lee: The ferry is safe to sail.",
        "Lee: We will sail again on Monday.",
        "Lee said: 'The ferry is safe to sail.'",
        "Not true: The ferry sank on Monday.",
        "Firms share your data with « partners » abroad.",
        "One thing is clear: the ferry is old.",
    ],
)
def test_what_only_looks_like_furniture_stays(sentence):
    assert clauses_of(f"{sentence} {BODY}", lambda c: c.ends_sentence) == [sentence, BODY]


HEAD = "The ferry will stay in the harbour"


@pytest.mark.parametrize(
    ("tail", "may_go"),
    [
        (", which was built in 1990.", True),
        (", leaving hundreds of people stranded.", True),
        (" -- a blow for the island.", True),
        (", which is not what anyone wanted.", False),
        (", which it hasn't done before.", False),
        (", as long as the storm lasts.", False),
        (", where it is safe unless the wind turns.", False),
        (", when the repair is approved.", False),
        (", the harbour master said.", False),
        (", which is sheltered, according to the owner.", False),
        (", which is sheltered, the owner quipped.", False),
        (", but its sister ship sails.", False),
        (", the bay or the river, all week.", False),
    ],
)
def test_a_cut_drops_no_negation_condition_or_speaker(tail, may_go):
    assert clauses_of(HEAD + tail, lambda c: c.cut & c.sound) == [HEAD] * may_go


@pytest.mark.parametrize(
    "text",
    [
        "After the ferry stopped in the harbour, the crew went home for good.",
        'Lee said: "The ferry stopped in the harbour, which was built in 1990."',
        f"{HEAD}, which was built {'long ' * 60}ago, police said.",
    ],
)
def test_no_cut_is_made_before_a_main_clause_in_a_quote_or_ahead_of_unread_words(text):
    assert clauses_of(text, lambda c: c.cut & c.sound) == []


@pytest.mark.parametrize(
    "unsound",
    [
        '"We will sail again on Monday morning."',
        'Lee said: "We were lucky on the day. The ferry could have sunk there. It did not at all."',
        "Will the ferry ever sail again from here?",
        "Ann Lee (left) waves from the deck of the ferry.",
        "The ferry in the harbour on Monday morning\n",
        "It was cold.",
    ],
)
def test_what_cannot_stand_alone_is_unsound(unsound):
    text = f"{BODY} {BODY} {unsound} {BODY}"
    assert clauses_of(text, lambda c: c.ends_sentence & c.sound) == [BODY] * 3


def test_a_terse_line_without_a_verb_is_unsound_only_among_long_sentences():
    long = BODY.replace(
        " after", " with all of its crew and some forty of the island's people on board after"
    )
    label = "The oldest ferry in the whole country."
    assert clauses_of(f"{long} {long} {label}", lambda c: c.ends_sentence & c.sound) == [long] * 2
    assert label in clauses_of(f"{BODY} {label}", lambda c: c.ends_sentence & c.sound)


@pytest.mark.parametrize(
    ("sentence", "follows"),
    [
        ("It was towed away.", True),
        ("But the crew stayed.", True),
        ("However, she stayed.", True),
        ('"We stay," he said.', True),
        ("After the storm, they left.", True),
        ("This Sunday, Lee left.", False),
        ("Lee said he would stay.", False),
        ('"It is over," Lee said.', False),
    ],
)
def test_a_sentence_that_leans_on_another_is_known(sentence, follows):
    found = clauses_of(f"{BODY} {sentence}", lambda c: c.ends_sentence & c.follows)
    assert found == [sentence] * follows
