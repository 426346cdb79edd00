"""You et al. Eq. 10, for architectures whose decoder does not compute it anyway."""

import tensorflow as tf

from pgn_keras.layers.base import Dense, Layer, joined
from pgn_keras.settings.config import Config


class SummaryEmbedder(Layer):
    """e_y = W [previous word; previous context] + b. It has weights only if a loss reads it."""

    def __init__(self, config: Config, emb_dim: int, context_dim: int) -> None:
        super().__init__(name="summary_embedder", dtype=config.precision)
        self.linear = None
        if config.recon in ("embedding", "idf"):
            self.linear = Dense(emb_dim, name="reconstructor.combine", dtype=config.precision)
            self.linear.built_for(emb_dim + context_dim)
        self.built = True

    def call(self, previous_words: tf.Tensor, contexts: tf.Tensor) -> tf.Tensor:
        """[B, T, E] and each step's own context, [B, T, D] -> [B, T, E]."""
        if self.linear is None:
            return previous_words
        return self.linear(
            joined(previous_words, tf.pad(contexts[:, :-1], [[0, 0], [1, 0], [0, 0]]))
        )
