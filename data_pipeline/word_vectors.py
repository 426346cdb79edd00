"""Pretrained word vectors in the text formats of GloVe and word2vec."""

import logging
from pathlib import Path

import numpy as np

from data_pipeline.errors import UserError
from data_pipeline.readers.text import read_lines
from data_pipeline.vocabulary import Vocabulary, split_words

_log = logging.getLogger(__name__)


def read_word_vectors(path: Path, vocabulary: Vocabulary, initial: np.ndarray) -> np.ndarray:
    """`initial`, [V, E], with the row of every word that the file has replaced by its vector.

    A vector of the exact word wins over one of the word in another case.
    """
    matrix, width = initial.copy(), initial.shape[1]
    exact: dict[int, bool] = {}
    first = True
    for number, line in read_lines(path):
        fields = split_words(line)
        if not fields:
            continue
        if first:
            first = False
            is_header = len(fields) == 2 and all(f.isascii() and f.isdigit() for f in fields)
            found = fields[1] if is_header else str(len(fields) - 1)
            if found != str(width):
                raise UserError(
                    f"{path}:{number}: the vectors are {found[:20]} wide, but --emb_dim is {width}"
                )
            if is_header:
                continue
        # The vector is taken from the end, because a few of GloVe's words hold spaces.
        if len(fields) <= width:
            raise UserError(f"{path}:{number}: expected a word and {width} numbers")
        word = " ".join(fields[:-width])
        index = vocabulary.ids.get(word, vocabulary.ids.get(word.lower()))
        is_exact = word in vocabulary.ids
        if index is not None and (index not in exact or is_exact > exact[index]):
            matrix[index], exact[index] = _vector(fields[-width:], f"{path}:{number}"), is_exact
    if not exact:
        raise UserError(f"{path} has a vector for no word of the vocabulary")
    total = len(vocabulary.ids)
    _log.info(
        "%s covers %d of %d words (%.1f%%).", path, len(exact), total, 100 * len(exact) / total
    )
    return matrix


def _vector(fields: list[str], location: str) -> np.ndarray:
    try:
        vector = np.array(fields, np.float64)
    except ValueError as error:
        raise UserError(f"{location}: the vector holds something that is not a number") from error
    if not (np.abs(vector) <= np.finfo(np.float32).max).all():
        raise UserError(f"{location}: the vector holds a number that is not finite")
    return vector
