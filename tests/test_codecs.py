import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.codec import WordCodec
from data_pipeline.vocabulary import STOP_ID, UNK_ID
from data_pipeline.wordpiece import PieceCodec
from tests.small_models import PIECES, VOCABULARY

WORDS = st.lists(
    st.sampled_from(["the", "cat", "zed", "qua", "[STOP]", "[UNK]", "<s>", "শহর"]), max_size=8
)


def ragged(rows):
    return tf.strings.split([" ".join(row) for row in rows])


def decoded(rows):
    return [[word.decode() for word in row] for row in rows.to_list()]


@settings(max_examples=40)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_unknown_words_are_numbered_within_the_truncated_article(pairs):
    codec, articles = WordCodec(VOCABULARY), ragged([article for article, _ in pairs])
    sources, targets = codec.encode_pair(
        articles, tf.constant([" ".join(s) for _, s in pairs]), 5, 6
    )
    for (article, summary), source, target in zip(
        pairs, sources.to_list(), targets.to_list(), strict=True
    ):
        unknown = dict.fromkeys(word for word in article[:5] if word not in VOCABULARY.ids)
        ids = VOCABULARY.ids | {word: i for i, word in enumerate(unknown, len(VOCABULARY))}
        assert source == [ids[word] for word in article[:5]]
        assert target == [*(ids.get(word, UNK_ID) for word in summary), STOP_ID][:6]
    assert codec.encode_source(articles, 5).to_list() == sources.to_list()
    assert decoded(codec.decode(sources[:, ::-1], sources, articles)) == [
        a[:5][::-1] for a, _ in pairs
    ]


@pytest.fixture(scope="module")
def codec():
    return PieceCodec(PIECES, VOCABULARY)


def spelled(ids):
    return [" ".join(PIECES[i] for i in row) for row in ids.to_list()]


def test_pieces_mark_sentences_and_keep_the_last_separator(codec):
    articles = ragged([["the", "cats", ".", "ón"], [], ["the"] * 20, ["[SEP]", "##x"]])
    summaries = tf.constant(["cat sat .\nthe dog", "on", "the " * 20, "[unused1]"])
    sources, targets = codec.encode_pair(articles, summaries, 9, 12)
    assert spelled(sources) == [
        "[CLS] the cat ##s . [SEP] [CLS] on [SEP]",
        "",
        "[CLS] the the the the the the the [SEP]",
        "[CLS] [ ##s ##e ##p ##] [UNK] [SEP]",
    ]
    assert spelled(targets)[0] == "cat sat . [unused2] the d ##o ##g [unused1]"
    assert spelled(targets)[2] == " ".join(["the"] * 12)
    words = decoded(codec.decode(targets, sources, articles))
    assert (words[0], words[3]) == (["cat", "sat", ".", "the", "dog"], ["[unused1]"])


def test_a_words_idf_goes_to_its_first_piece(codec):
    table = np.arange(1, len(VOCABULARY) + 1, dtype=np.float32)
    ids = codec.encode_source(ragged([["dog", "do", "cat", "cats"]]), 20).to_tensor()
    weights = codec.word_weights(table)(ids, tf.constant([ids.shape[1]]))
    dog, cat, unknown = table[[VOCABULARY.ids["dog"], VOCABULARY.ids["cat"], UNK_ID]]
    assert weights[0].numpy().tolist() == [0, dog, 0, 0, unknown, 0, cat, unknown, 0, 0]
