"""The other summaries that a search found, as text."""

import tensorflow as tf

from data_pipeline.codec import Codec
from data_pipeline.detokenization import detokenize
from data_pipeline.grouping import padded
from data_pipeline.tokenization import Tokens
from pgn_keras.decoding.finishing import finish
from pgn_keras.decoding.hypotheses import Found
from pgn_keras.decoding.length import Length
from pgn_keras.settings.config import Config


def write_alternatives(
    shortlist: Found | tuple[()],
    summary: tf.Tensor,
    article: Tokens,
    source: tf.RaggedTensor,
    codec: Codec,
    config: Config,
    asked: Length,
) -> tf.Tensor:
    """[B, N, ...] -> [B, N - 1] strings that differ from each other and from `summary`, then ""."""
    if not shortlist:
        return tf.zeros([tf.size(summary), 0], tf.string)
    count = config.n_best
    flat = Found(*(tf.reshape(x, [-1, *x.shape[2:]]) for x in shortlist))
    rows = tf.range(tf.size(flat.lengths)) // count
    # Whole articles would be copied N times, and the summaries hold only what was read.
    read = Tokens(*(tf.gather(x, rows) for x in article.first(config.search_source_limit)))
    ids = tf.RaggedTensor.from_tensor(flat.ids, flat.lengths)
    words = codec.decode(ids, tf.gather(source, rows), read.words)
    if config.keeps_sentences_whole:
        words, _ = finish(words, flat.stopped, Length(*(tf.gather(x, rows) for x in asked)))
    texts = tf.concat([summary[:, None], tf.reshape(detokenize(words, read), [-1, count])], 1)
    place = tf.range(count + 1)
    repeated = tf.reduce_any(
        tf.equal(texts[..., None], texts[:, None]) & (place < place[:, None]), -1
    )
    kept = tf.ragged.boolean_mask(texts, ~repeated & (texts != "") & (place > 0))
    return padded(kept, kept.values, count - 1)
