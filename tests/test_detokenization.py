import difflib
import json

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.detokenization import detokenize, unescape
from data_pipeline.tokenization import tokenize, tokenize_to_text


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 2)
def graph(outputs, articles):
    return detokenize(tf.strings.split(outputs), tokenize(articles))


def readable(outputs, articles):
    texts = graph(tf.constant(outputs, tf.string), tf.constant(articles, tf.string))
    return [text.decode() for text in texts.numpy()]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("`` i ca n't , '' she said . it 's late !", "\"I can't,\" she said. It's late!"),
        ("-lrb- a -rrb- costs $ 5 ; b , 7 % : why ?", "(A) costs $5; b, 7%: why?"),
        ("the dogs ' ` toy ' -- gon na go", "The dogs' 'toy' -- gonna go"),
        ("he said `` go . '' we went", 'He said "go." We went'),
        ("dr. lee left the u.s. . on monday", "Dr. Lee left the U.S. On Monday"),
        ("at 5 p.m. we can not", "At 5 p.m. we cannot"),
        ("[UNK] met [UNK] 's dog .", "[UNK] met [UNK]'s dog."),
        ("это тест . ещё один", "Это тест. Ещё один"),
        ("আমি গান গাই ।", "আমি গান গাই।"),
        ("北京 ， 上海 。", "北京，上海。"),
        ("გამარჯობა .", "გამარჯობა."),
        ("", ""),
    ],
)
def test_punctuation_and_sentence_case(output, expected):
    assert readable([output, output], ["", output]) == [expected, expected]


@pytest.mark.parametrize(
    ("article", "output", "expected"),
    [
        ("McDonald of NASA has an iPhone.", "iphone , nasa , mcdonald", "iPhone, NASA, McDonald"),
        ("Police came. Marwat left.", "so police met marwat", "So police met Marwat"),
        ("Storms hit. We fear storms.", "two storms came", "Two storms came"),
        ("Brown left. We like Brown.", "a brown fan", "A Brown fan"),
        ("They told us that the US won.", "the us has told us", "The US has told us"),
        ("New York has a new park.", "a new zoo in new york", "A new zoo in New York"),
        ("LOS ANGELES -- We saw Los Angeles.", "in los angeles", "In Los Angeles"),
        ("It cost £5, or €6, or $7.", "pay $ 6 , $ 7 or # 5", "Pay €6, $7 or £5"),
        ('"Why?" he asked.', "`` why ? '' he asked .", '"Why?" he asked.'),
        ('He said, "We won."', "he said , `` we won . ''", 'He said, "We won."'),
        ("“It’s O’Neil”", "`` it 's o'neil ''", '"It\'s O’Neil"'),
        ("A C++ fan was No.4 in 2020.", "no. 4 was a c++ fan", "No.4 was a C++ fan"),
        ("The ferry&#8217;s crew left.", "the ferry 's crew", "The ferry&#8217;s crew"),
        ("At a caf&eacute; x=y, for £5m.", "a caf&eacute; x = y", "A caf&eacute; x=y"),
        ("-LRB- AP -RRB- Ann left .", "ann -lrb- ap -rrb-", "Ann (AP)"),
        ("Вчера Путин был в Москве.", "в москве был путин", "В Москве был Путин"),
    ],
)
def test_words_are_spelled_as_in_the_article(article, output, expected):
    assert readable([output], [article]) == [expected]


def test_empty_batch():
    assert readable([], []) == []


WORDS = ["us", "US", "Us", "the", "The", ".", ",", "``", "''", "$", "5", "\0", "a\u2028b", "ß"]
TEXT = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4))
def test_each_row_is_one_line_whatever_the_batch(rows):
    texts = readable(*zip(*rows, strict=True))
    for text, (output, article) in zip(texts, rows, strict=True):
        assert [text] == readable([output], [article])
        assert len(text.splitlines()) <= 1
        assert " ," not in text


def test_unescape_keeps_the_shape():
    words = tf.constant([["-lrb-", "-RSB-", "``"], ["''", "`", "n't"]])
    assert unescape(words).numpy().tolist() == [[b"(", b"]", b'"'], [b'"', b"'", b"n't"]]


@pytest.mark.parametrize(("field", "floor"), [("raw_article", 0.995), ("raw_summary", 0.96)])
def test_round_trip_on_real_stories(reference_dir, field, floor):
    with (reference_dir / "data" / "tokenizer_pairs.jsonl").open(encoding="utf-8") as lines:
        pairs = [json.loads(line) for line in lines]
    outputs = tokenize_to_text(tf.constant([pair[field] for pair in pairs])).numpy()
    matched = total = 0
    for pair, text in zip(pairs, readable(outputs, [p["raw_article"] for p in pairs]), strict=True):
        # Highlights have no full stops until the tokenizer adds them.
        ours, theirs = ([word.rstrip(".") for word in t.split()] for t in (text, pair[field]))
        blocks = difflib.SequenceMatcher(None, ours, theirs).get_matching_blocks()
        matched += sum(block.size for block in blocks)
        total += max(len(ours), len(theirs))
    print(f"{field}: {matched / total:.2%} of {total} words")
    assert matched / total > floor
