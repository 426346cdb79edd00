import hashlib
import re
from collections import Counter

import pytest

from data_pipeline.errors import UserError
from data_pipeline.synthetic import SIZES, generate


def tokens(text):
    return re.findall(r"\w+|\S", text.lower())


def word_counts(split):
    return Counter(word for d in generate(split) for word in tokens(f"{d.article} {d.summary}"))


def test_the_corpus_never_changes():
    text = "".join(f"{d.id}{d.article}{d.summary}" for split in SIZES for d in generate(split))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "f2eb00c4eb8ce55f"


def test_a_count_gives_a_prefix():
    assert list(generate("test", 3)) == list(generate("test"))[:3]
    assert list(generate("test", 0)) == []


def test_items_are_short():
    for document in generate("train"):
        assert len(tokens(document.article)) <= 60
        assert document.article.count(".") in (4, 5)
        assert len(tokens(document.summary)) <= 16


def test_a_small_vocabulary_holds_every_word_but_the_held_out_names():
    train = word_counts("train")
    fixed = {word for word, count in train.items() if count >= 100}
    assert len(fixed) < 250
    assert max(count for word, count in train.items() if word not in fixed) < 10
    validation, test = (set(word_counts(split)) - fixed for split in ("validation", "test"))
    assert not validation & set(train) and not test & set(train) and not validation & test
    for document in generate("test"):
        names = set(tokens(document.summary)) - fixed
        assert len(names) == 3 and names <= set(tokens(document.article))


def test_an_unknown_split_is_refused_at_the_call():
    with pytest.raises(UserError, match="no split 'dev'"):
        generate("dev")
