"""You et al. Eq. 10, for architectures whose decoder does not compute it anyway."""

import tensorflow as tf

from pgn_keras.config import Config
from pgn_keras.layers.linear import Block, Linear


class SummaryEmbedder(Block):
    """e_y = W [previous word; previous context] + b. It has weights only if a loss reads it."""

    def __init__(self, config: Config, emb_dim: int, context_dim: int) -> None:
        super().__init__("summary_embedder")
        self.linear = None
        if config.recon in ("embedding", "idf"):
            self.linear = Linear("reconstructor.combine", emb_dim + context_dim, emb_dim)

    def call(self, previous_words: tf.Tensor, contexts: tf.Tensor) -> tf.Tensor:
        """[B, T, E] and each step's own context, [B, T, D] -> [B, T, E]."""
        if self.linear is None:
            return previous_words
        return self.linear(previous_words, tf.pad(contexts[:, :-1], [[0, 0], [1, 0], [0, 0]]))
