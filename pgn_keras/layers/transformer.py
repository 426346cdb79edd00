"""A pre-norm Transformer decoder layer, for teacher forcing and for cached search."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from pgn_keras.kernels.products import multiply
from pgn_keras.kernels.tensors import LOG_ZERO
from pgn_keras.layers.base import Dense, Layer, Shape
from pgn_keras.layers.dropout import Dropout


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [B, heads, L, D / heads]
    values: tf.Tensor


class CacheSlot(NamedTuple):
    """Where one search step writes: K entries, after those of all earlier steps."""

    cache: KeysAndValues  # L = T K
    time: tf.Tensor


class LayerOutput(NamedTuple):
    states: tf.Tensor  # [B, N, D]
    context: tf.Tensor  # [B, N, D]: the result of attending to the source
    attention: tf.Tensor  # [B, N, I]: the mean over heads
    own: KeysAndValues  # What self-attention saw.


def sinusoids(steps: int, width: int) -> np.ndarray:
    """Position encodings [T, D]: sines in the even columns and cosines in the odd."""
    columns = np.arange(width)
    angles = np.arange(steps)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return np.where(columns % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


def _dense(inputs: int, units: int, **options: Any) -> Dense:
    initializer = keras.initializers.RandomNormal(0, 0.02)
    return Dense(units, kernel_initializer=initializer, **options).built_for(inputs)


def layer_norm(name: str, width: int) -> keras.layers.Layer:
    layer = keras.layers.LayerNormalization(epsilon=1e-6, name=name, dtype="float32")
    layer.build((None, None, width))
    return layer


class MultiHeadAttention(Layer):
    """Unlike Keras's layer, this lets keys and values be projected once and kept, narrowed."""

    def __init__(self, heads: int, dropout: float, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.heads, self.dropout = heads, Dropout(dropout)

    def build(self, queries_shape: Shape) -> None:
        width = self.width = queries_shape[-1]
        self.query, self.key, self.value, self.merge = (
            _dense(width, width, **self.part(name)) for name in ("query", "key", "value", "merge")
        )

    def project(self, sequence: tf.Tensor) -> KeysAndValues:
        projected = (self._split(dense(sequence)) for dense in (self.key, self.value))
        return KeysAndValues(*(tf.cast(x, self.compute_dtype) for x in projected))

    def call(
        self, queries: tf.Tensor, seen: KeysAndValues, allowed: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, N, D] and a mask [B, N, L] -> [B, N, D] and weights [B, heads, N, L]."""
        scaled = self._split(self.query(queries)) / math.sqrt(self.width // self.heads)
        scores = multiply(scaled, seen.keys, transpose_b=True)
        weights = tf.nn.softmax(tf.where(allowed[:, None], scores, LOG_ZERO))
        heads = multiply(self.dropout(weights, training=training), seen.values)
        return self.merge(tf.reshape(tf.transpose(heads, [0, 2, 1, 3]), tf.shape(queries))), weights

    def _split(self, sequence: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(sequence)[0], tf.shape(sequence)[1], self.heads, self.width // self.heads]
        return tf.transpose(tf.reshape(sequence, shape), [0, 2, 1, 3])


class DecoderLayer(Layer):
    def __init__(self, heads: int, inner_dim: int, dropout: float, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.inner_dim, self.dropout = inner_dim, Dropout(dropout)
        self.self_attention = MultiHeadAttention(heads, dropout, **self.part("self_attention"))
        self.source_attention = MultiHeadAttention(heads, dropout, **self.part("source_attention"))

    def build(self, states_shape: Shape) -> None:
        width = states_shape[-1]
        self.self_attention.build(states_shape)
        self.source_attention.build(states_shape)
        self.expand = _dense(width, self.inner_dim, **self.part("expand"))
        self.contract = _dense(self.inner_dim, width, **self.part("contract"))
        self.norms = [layer_norm(f"{self.name}.norm{index}", width) for index in range(3)]

    def call(
        self,
        states: tf.Tensor,
        own_mask: tf.Tensor,
        source: KeysAndValues,
        source_mask: tf.Tensor,
        slot: CacheSlot | None = None,
        training: bool = False,
    ) -> LayerOutput:
        normed = self.norms[0](states)
        own = self.self_attention.project(normed)
        if slot is not None:
            own = KeysAndValues(
                *(_write(c, new, slot.time) for c, new in zip(slot.cache, own, strict=True))
            )
        attended, _ = self.self_attention(normed, own, own_mask, training=training)
        states += self.dropout(attended, training=training)

        context, weights = self.source_attention(
            self.norms[1](states), source, source_mask, training=training
        )
        states += self.dropout(context, training=training)

        inner = keras.activations.gelu(self.expand(self.norms[2](states)), approximate=True)
        states += self.dropout(
            self.contract(self.dropout(inner, training=training)), training=training
        )
        return LayerOutput(states, context, tf.reduce_mean(weights, 1), own)


def _write(cache: tf.Tensor, entries: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
    """Puts [B, heads, K, d] into [B, heads, T K, d] at step `time`. XLA does this in place."""
    _, heads, beam_size, depth = entries.shape
    steps = cache.shape[2] // beam_size
    rows = tf.range(tf.shape(cache)[0] * heads) * steps + time
    written = tf.tensor_scatter_nd_update(
        tf.reshape(cache, [-1, beam_size * depth]),
        rows[:, None],
        tf.reshape(entries, [-1, beam_size * depth]),
    )
    return tf.reshape(written, [-1, *cache.shape[1:]])
