"""Learns where a sentence could begin and end, from where sentences do."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from data_pipeline.vocabulary import UNK_ID
from data_pipeline.word_features import BUCKETS
from pgn_keras.layers.base import Dense, Layer, Shape, embedding, known
from pgn_keras.layers.lstm import BidirectionalLSTM

_EMBEDDING, _HIDDEN = 32, 48


class Edges(NamedTuple):
    """Logits, both [B, I]."""

    opens: tf.Tensor  # That a sentence begins with this token.
    closes: tf.Tensor  # That no more words follow this token in its sentence.


class SentenceEdges(Layer):
    """`closes` reads only up to a token and `opens` only from it on.

    Neither sees the full stop that it predicts. So they judge whether the words could stand as a
    sentence, which is the question both where a stop is missing and where a cut would add one.
    """

    def __init__(self, vocab_size: int, **options: Any) -> None:
        super().__init__(**options)
        self.vocab_size = vocab_size

    def build(self, _: Shape | None = None) -> None:
        def table(part: str, size: int) -> keras.layers.Embedding:
            initializer = keras.initializers.RandomNormal(stddev=0.1)
            return embedding(f"{self.name}.{part}", size, _EMBEDDING, initializer)

        self.words, self.forms = table("words", self.vocab_size), table("forms", BUCKETS)
        self.encoder = BidirectionalLSTM(_HIDDEN, 0.2, **self.part("encoder"))
        self.encoder.build((None, None, _EMBEDDING))
        self.opening = Dense(1, **self.part("opening")).built_for(_HIDDEN)
        self.closing = Dense(1, **self.part("closing")).built_for(_HIDDEN)

    def call(self, ids: tf.Tensor, forms: tf.Tensor, ids_mask: tf.Tensor | None = None) -> Edges:
        """Extended ids and `WordFeatures.form`, both [B, I]."""
        embeddings = self.words(known(ids, self.vocab_size, UNK_ID)) + self.forms(forms)
        forward, backward = tf.split(self.encoder(embeddings, mask=ids_mask)[0], 2, -1)
        return Edges(self.opening(backward)[..., 0], self.closing(forward)[..., 0])
