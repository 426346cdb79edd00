import difflib
import json
import subprocess
import sys

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline import tokenization
from data_pipeline.sentences import split_sentences

SIGNATURE = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.bool)]


def traced(function):
    graph = tf.function(function, input_signature=SIGNATURE)
    return lambda texts, tokenized=False: graph(
        tf.constant(texts, tf.string), tf.broadcast_to(tokenized, [len(texts)])
    )


tokenize = traced(tokenization.tokenize)
tokenize_to_text = traced(tokenization.tokenize_to_text)
tokenize_summaries = traced(tokenization.tokenize_summaries)


def decoded(tensor):
    return [value.decode() for value in tensor.numpy()]


CONVENTIONS = {
    "(CNN) -- It rained [a lot] {here}.": (
        "-lrb- cnn -rrb- -- it rained -lsb- a lot -rsb- -lcb- here -rcb- ."
    ),
    "I can't, won't and shouldn't've.": "i ca n't , wo n't and should n't 've .",
    "She’s sure they'll cannot gonna": "she 's sure they 'll can not gon na .",
    "O'Brien's dogs' bowls of the '80s": "o'brien 's dogs ' bowls of the '80s .",
    '"Go," he said. "She said \'no.\'"': "`` go , '' he said . `` she said ` no . ' ''",
    "\"'Tosca' is long\"": "`` ` tosca ' is long ''",
    "“Yes” — ‘no’ … maybe?!": "`` yes '' -- ` no ' ... maybe ?!",
    "Dr. J. Roe left the U.S. on Jan. 5.": "dr. j. roe left the u.s. on jan. 5 .",
    "He left the U.S. The end": "he left the u.s. . the end .",
    "She ran Acme Inc. Nobody knew.": "she ran acme inc. . nobody knew .",
    "Try plan B. It is No. 1, or no.": "try plan b . it is no. 1 , or no .",
    "They wash. Kent, Wash., does not.": "they wash . kent , wash. , does not .",
    "A U.S.-led, anti-U.N. 4.7-inch 30,000-a-year AT&T and/or": (
        "a u.s.-led , anti-u.n. 4.7-inch 30,000-a-year at&t and/or ."
    ),
    "$1,200.50, £3.5million, €4, 5% at 10:30pm": (
        "$ 1,200.50 , # 3.5 million , $ 4 , 5 % at 10:30 pm ."
    ),
    "Add 1 1/2 cups at -5°C": "add 1\u00a01/2 cups at -5 °c .",
    "See https://a.org/b?c=1, me@a.org or @me #now.": (
        "see https://a.org/b?c=1 , me@a.org or @me #now ."
    ),
    "[STOP] <s> [UNK]": "-lsb- stop -rsb- < s > -lsb- unk -rsb- .",
    "Привет, МИР! Это «тест».": "привет , мир ! это `` тест '' .",
    "আমি বাংলায় গান গাই। দাম ১২.৫ টাকা।": "আমি বাংলায় গান গাই । দাম ১২.৫ টাকা ।",
    "我 爱 北京，你 呢？": "我 爱 北京 ， 你 呢 ？",
    "مرحبا، می\u200cروم؟": "مرحبا ، می\u200cروم ؟",
    "Cafe\u0301👍🏽👩\u200d🚀🇫🇷❤\ufe0f": "cafe\u0301 👍🏽 👩\u200d🚀 🇫🇷 ❤\ufe0f .",
    "\ufeffA\x00B\u00a0co\u00adop": "a b coop .",
    "Title\r\n\r\nBy Ann (AP)\r\nIt ended.\r\n": "title . by ann -lrb- ap -rrb- . it ended .",
    "For approx. two weeks, approx. 9 days.": "for approx. two weeks , approx. 9 days .",
    "The mgmt. team met. It left.": "the mgmt. team met . it left .",
    "It sold. iPhone sales rose.": "it sold . iphone sales rose .",
    "Bob came home. then he slept. night fell.": "bob came home . then he slept . night fell .",
    "C++ and C# at No.4 on Sept.11": "c++ and c# at no. 4 on sept. 11 .",
    "A ferry&#8217;s crew didn&#39;t &quot;go.&quot;": "a ferry 's crew did n't `` go . ''",
    "AT&amp;T&rsquo;s &ldquo;caf&eacute;&rdquo; shut.": "at&t 's `` caf&eacute; '' shut .",
    "A court has heard.Shocking news, at a.org.": "a court has heard . shocking news , at a.org .",
    "THE FERRY WAS STOPPED BY THE\nHARBOUR MASTER ON MONDAY AFTER\nA FAULT.": (
        "the ferry was stopped by the harbour master on monday after a fault ."
    ),
    "It stopped after a\nfault was found.": "it stopped after a fault was found .",
    "It stopped after\nengineers met the\nMayor.": "it stopped after engineers met the mayor .",
    "The ferry was stopped by Mayor\nAnn Lee after engineers\nfound a fault.": (
        "the ferry was stopped by mayor ann lee after engineers found a fault ."
    ),
    " \n\t": "",
    "": "",
}


@pytest.mark.parametrize(("text", "expected"), CONVENTIONS.items())
def test_follows_stanford_conventions_and_does_not_tokenize_twice(text, expected):
    assert decoded(tokenize_to_text([text, expected])) == [expected, expected]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapped_lines_get_no_full_stops(newline):
    lines = [
        "Flood news",
        "",
        "The river rose through the night and by dawn it had",
        "covered the old road, according to the county's Mayor",
        "Ann Lee, who spoke at noon and asked people to stay in",
        "",
        "More soon.",
    ]
    assert decoded(tokenize_to_text([newline.join(lines)])) == [
        "flood news . the river rose through the night and by dawn it had covered the old road , "
        "according to the county 's mayor ann lee , who spoke at noon and asked people to stay in "
        ". more soon ."
    ]


def test_spellings_are_the_texts_own():
    tokens = tokenize(['"McCoy’s (£5)"'])
    assert decoded(tokens.words[0]) == ["``", "mccoy", "'s", "-lrb-", "#", "5", "-rrb-", "''"]
    assert decoded(tokens.spellings[0]) == ['"', "McCoy", "’s", "(", "£", "5", ")", '"']


def test_guaranteed_tokens_are_only_split():
    tokens = tokenize(["Don't, 1\u00a01/2\t[STOP]\n(a)", "Don't"], [True, False])
    assert decoded(tokens.words[0]) == ["Don't,", "1\u00a01/2", "[STOP]", "(a)"]
    assert decoded(tokens.words[1]) == ["do", "n't", "."]


def test_tokenized_text_is_recognized():
    text = "kent , wash. , rang 0800\u00a0555\u00a0111 at the Élysée . . . and"
    assert decoded(tokenize_to_text([text])) == [text]


def test_cased_tokens_are_only_lowercased():
    text = "-LRB- AP -RRB- `` Ann 's dog ca n't , '' Dr. Lee said ."
    assert decoded(tokenize_to_text([text])) == [text.lower()]


def test_a_detached_full_stop_does_not_hide_raw_text():
    assert decoded(tokenize_to_text(["by . ann lee . it's late, she said ."])) == [
        "by . ann lee . it 's late , she said ."
    ]


@pytest.mark.parametrize(
    ("text", "tokenized", "expected"),
    [
        ("One. Two\r\n\r\nthree\n", False, "one . two .\nthree ."),
        ('Mr. Li said "go." We went! Why?\n', False, "mr. li said `` go . ''\nwe went !\nwhy ?"),
        ('"Why?" he asked. So', False, "`` why ? '' he asked .\nso ."),
        ("it rained . we left .", False, "it rained .\nwe left ."),
        ("এক। দুই।", False, "এক ।\nদুই ।"),
        ("A . b  c \n d", True, "A . b c\nd"),
        ("a . b .", True, "a . b ."),
        ("", False, ""),
    ],
)
def test_summaries_have_a_sentence_a_line(text, tokenized, expected):
    assert decoded(tokenize_summaries([text], tokenized)) == [expected]


def test_empty_batch():
    assert tokenize([]).words.to_list() == []
    assert decoded(tokenize_to_text([])) == decoded(tokenize_summaries([])) == []


PIECES = [*"aAİß1.,'\"“’()-–…½&$# \n\r\t\v\0\x01\u00a0。я", "n't", "U.S.", "Inc.", "http://"]
PIECES += [
    ". . .",
    " .",
    "\x02.",
    "\x03",
    "&quot;",
    "&#8217;",
    "No.4",
    " ab. cd ",
    "\xad",
    "\ufeff",
]
TEXTS = st.one_of(
    st.binary(),
    st.text().map(str.encode),
    st.lists(st.sampled_from([*map(str.encode, PIECES), b"\xed\xa0\x80"])).map(b"".join),
)


@given(st.lists(st.tuples(TEXTS, st.booleans()), min_size=1, max_size=8))
def test_any_bytes_give_aligned_clean_tokens_whatever_the_batch(rows):
    texts, flags = map(list, zip(*rows, strict=True))
    tokens = tokenize(texts, flags)
    joined = tokenize_to_text(texts, flags).numpy()
    for text, flag, words, spellings, line in zip(
        texts, flags, tokens.words.to_list(), tokens.spellings.to_list(), joined, strict=True
    ):
        assert line.decode().encode() == b" ".join(words)
        assert line.split() == words
        alone = tokenize([text], flag)
        assert (alone.words.to_list(), alone.spellings.to_list()) == ([words], [spellings])


@given(st.text(st.characters(categories=["L", "M", "Nd", "P", "Zs"], exclude_characters=".")))
def test_no_character_is_lost(text):
    spellings = decoded(tokenize(["A " + text]).spellings[0])
    assert "".join("".join(spellings).split()).rstrip(".") == "A" + "".join(text.split())


def visible(text):
    return "".join(c for c in text if c.isprintable() and not c.isspace())


@given(st.lists(st.tuples(TEXTS, st.booleans()), min_size=1, max_size=4))
def test_offsets_lead_to_each_tokens_own_characters(rows):
    texts = [text.decode(errors="replace") for text, _ in rows]
    tokens = tokenize(texts, [flag for _, flag in rows])
    for text, spellings, starts, ends in zip(
        texts, *(x.to_list() for x in tokens[1:]), strict=True
    ):
        edges = [edge for span in zip(starts, ends, strict=True) for edge in span]
        assert edges == sorted(edges)
        pieces = [visible(text[start:end]) for start, end in zip(starts, ends, strict=True)]
        assert "".join(pieces) == visible(text)
        for piece, spelling in zip(pieces, spellings, strict=True):
            assert piece == visible(spelling.decode()) or (piece, spelling) == ("", b".")


@pytest.mark.slow
def test_saved_model_runs_without_this_package(tmp_path):
    module = tf.Module()
    module.run = tf.function(tokenization.tokenize_to_text, input_signature=SIGNATURE)
    tf.saved_model.save(module, str(tmp_path))
    script = "import tensorflow as tf; print(tf.saved_model.load('.').run(['Hi, you'], [False])[0])"
    result = subprocess.run(
        [sys.executable, "-I", "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"hi , you ." in result.stdout


@pytest.mark.parametrize(
    ("field", "function"), [("article", tokenize_to_text), ("summary", tokenize_summaries)]
)
def test_agrees_with_stanfords_tokenizer(reference_dir, field, function):
    with (reference_dir / "data" / "tokenizer_pairs.jsonl").open(encoding="utf-8") as lines:
        pairs = [json.loads(line) for line in lines]
    matched = total = 0
    for pair, text in zip(
        pairs, decoded(function([p[f"raw_{field}"] for p in pairs])), strict=True
    ):
        ours, theirs = text.split(), pair[f"tokenized_{field}"].split()
        blocks = difflib.SequenceMatcher(None, ours, theirs).get_matching_blocks()
        matched += sum(block.size for block in blocks)
        total += max(len(ours), len(theirs))
    print(f"{field}: {matched / total:.2%} of {total} tokens")
    assert matched / total > 0.998


def test_split_sentences():
    assert split_sentences(["a", ".", "u.s.", "?", "এক", "।", "b"]) == [
        ["a", "."],
        ["u.s.", "?"],
        ["এক", "।"],
        ["b"],
    ]
    assert split_sentences([]) == []
