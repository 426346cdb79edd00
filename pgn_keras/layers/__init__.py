"""Keras layers that read as the papers' equations. `docs/library.md` shows them in use.

Axes: B batch, I source length, T target length, E embedding, H hidden, A attention width,
V vocabulary. N counts the queries of one article: T under teacher forcing, and the beam in search.
"""

from pgn_keras.layers.attention import AdditiveAttention, MultiHopCopy
from pgn_keras.layers.attention_decoder import AttentionDecoder
from pgn_keras.layers.copy_distribution import CopyDistribution
from pgn_keras.layers.lstm import BidirectionalLSTM
from pgn_keras.layers.reconstructors import (
    EmbeddingReconstructor,
    IdfReconstructor,
    SequenceReconstructor,
)
from pgn_keras.layers.salience import SalienceHead
from pgn_keras.layers.self_attention import DecoderSelfAttention
from pgn_keras.layers.word_reconstructor import WordReconstructor

__all__ = [
    "AdditiveAttention",
    "AttentionDecoder",
    "BidirectionalLSTM",
    "CopyDistribution",
    "DecoderSelfAttention",
    "EmbeddingReconstructor",
    "IdfReconstructor",
    "MultiHopCopy",
    "SalienceHead",
    "SequenceReconstructor",
    "WordReconstructor",
]
