import logging
import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.counting import count_idf
from data_pipeline.errors import UserError
from data_pipeline.vocabulary import STOP_ID, UNK_ID, Vocabulary
from data_pipeline.word_vectors import read_word_vectors
from tests.small_models import VOCABULARY


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("lines") / "file"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_ids_follow_the_lines_and_a_no_break_space_is_part_of_a_word(file_of):
    path = file_of("the 9\r\n1\u00a01/2 8\nnot a word 7\n\ncat 6\ndog 5\n")
    assert Vocabulary.read(path, 7).ids == {"the": 4, "1\u00a01/2": 5, "cat": 6}
    assert len(Vocabulary.read(path, 0)) == 8


@pytest.mark.parametrize("word", ["the", "[UNK]", "[STOP]", "<s>"])
def test_a_duplicate_or_reserved_word_is_refused_with_its_line(file_of, word):
    with pytest.raises(UserError, match=r"file:3: "):
        Vocabulary.read(file_of(f"the 9\ncat 8\n{word} 7\n"))


def test_idf_is_equation_14_on_each_side_with_unknown_words_pooled():
    pairs = [(b"the the cat zed qua", b"cat"), (b"the bix", b"dog\nzed"), (b"the [STOP]", b"cat")]
    idf, ids = (
        count_idf(
            tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*pairs, strict=True)))).batch(2),
            VOCABULARY,
        ),
        VOCABULARY.ids,
    )
    sides = (
        (idf.source, {ids["the"]: 3, ids["cat"]: 1, UNK_ID: 3, ids["dog"]: 0, STOP_ID: 0}),
        (idf.target, {ids["the"]: 0, ids["cat"]: 2, UNK_ID: 1, ids["dog"]: 1, STOP_ID: 3}),
    )
    for table, frequencies in sides:
        for index, frequency in frequencies.items():
            assert table[index] == pytest.approx(math.log(4 / (1 + frequency)) + 1)
    assert idf.unknown_rate == pytest.approx(4 / 9)


@pytest.mark.parametrize("header", ["", "5 2\n"], ids=["glove", "word2vec"])
def test_word_vectors_replace_the_rows_that_they_cover(file_of, caplog, header):
    path = file_of(f"{header}Cat 9 9\ncat 1 2 \n. . . 7 7\nDOG 3 4\nCAT 8 8\nzed 5 6\n")
    with caplog.at_level(logging.INFO, "data_pipeline"):
        matrix = read_word_vectors(path, VOCABULARY, np.zeros([12, 2], np.float32))
    assert {i: row for i, row in enumerate(matrix.tolist()) if any(row)} == {5: [1, 2], 6: [3, 4]}
    assert "2 of 8 words" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cat 1 2 3\n", "3 wide, but --emb_dim is 2"),
        ("9 300\n", "300 wide"),
        ("cat 1 2\ndog 1\n", "file:2"),
        ("cat 1 x\n", "not a number"),
        ("cat 1 1e99\n", "not finite"),
        ("zed 1 2\n", "no word"),
    ],
)
def test_bad_word_vectors_are_refused(file_of, text, cause):
    with pytest.raises(UserError, match=cause):
        read_word_vectors(file_of(text), VOCABULARY, np.zeros([12, 2], np.float32))


FRAGMENTS = [
    b"cat",
    b"the",
    b" ",
    b" ",
    b"\n",
    b"\r",
    b"1",
    b"-2e9",
    b"nan",
    b"[UNK]",
    b"\xff",
    b"\x00",
    b"\xc2\xa0",
]
NOISE = st.one_of(st.binary(), st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(b"".join))


@given(NOISE)
def test_any_bytes_give_a_vocabulary_that_survives_saving_or_one_clear_line(file_of, content):
    try:
        vocabulary = Vocabulary.read(file_of(content))
    except UserError as error:
        assert "\n" not in str(error)
    else:
        vocabulary.write(path := file_of(""))
        assert Vocabulary.read(path) == vocabulary


@given(NOISE)
def test_any_bytes_give_finite_vectors_or_one_clear_line(file_of, content):
    try:
        matrix = read_word_vectors(file_of(content), VOCABULARY, np.zeros([12, 1], np.float32))
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(matrix).all()
