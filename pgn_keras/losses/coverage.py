"""See's penalty for attending to the same words again."""

import tensorflow as tf

from pgn_keras.layers.base import serializable
from pgn_keras.layers.loss_term import LossTerm, Trace, token_mean


@serializable
class CoverageLoss(LossTerm):
    """The mean over steps of sum_i min(a_i, c_i), Nie et al. Eq. 10."""

    def call(self, trace: Trace) -> tf.Tensor:
        repeated = tf.reduce_sum(tf.minimum(trace.attention, trace.coverage), -1)
        return token_mean(repeated, trace.summary_mask)
