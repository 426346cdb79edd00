"""Learns where a sentence could begin and end, from where sentences do."""

from typing import NamedTuple

import keras
import tensorflow as tf

from data_pipeline.vocabulary import UNK_ID
from data_pipeline.word_features import BUCKETS
from pgn_keras.layers.linear import Block, Embedding, Linear
from pgn_keras.layers.lstm import BidirectionalLSTM

_EMBEDDING, _HIDDEN = 32, 48


class Edges(NamedTuple):
    """Logits, both [B, I]."""

    opens: tf.Tensor  # That a sentence begins with this token.
    closes: tf.Tensor  # That no more words follow this token in its sentence.


class SentenceEdges(Block):
    """`closes` reads only up to a token and `opens` only from it on.

    Neither sees the full stop that it predicts. So they judge whether the words could stand as a
    sentence, which is the question both where a stop is missing and where a cut would add one.
    """

    def __init__(self, name: str, vocab_size: int) -> None:
        super().__init__(name)

        def embedding(part: str, size: int) -> Embedding:
            initializer = keras.initializers.RandomNormal(stddev=0.1)
            return Embedding(f"{name}.{part}", size, _EMBEDDING, UNK_ID, initializer)

        self.words, self.forms = embedding("words", vocab_size), embedding("forms", BUCKETS)
        self.encoder = BidirectionalLSTM(f"{name}.encoder", _EMBEDDING, _HIDDEN, 0.2)
        self.opening = Linear(f"{name}.opening", _HIDDEN, 1)
        self.closing = Linear(f"{name}.closing", _HIDDEN, 1)

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, forms: tf.Tensor) -> Edges:
        """Extended ids [B, I], lengths [B], and `WordFeatures.form`."""
        states, _ = self.encoder(self.words(ids) + self.forms(forms), lengths)
        forward, backward = tf.split(states, 2, -1)
        return Edges(self.opening(backward)[..., 0], self.closing(forward)[..., 0])
