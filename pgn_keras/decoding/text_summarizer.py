"""Raw strings to summaries as one TensorFlow graph, which decoding and the SavedModel share."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from data_pipeline.codec import Role
from data_pipeline.readers.streams import MAX_RECORD_BYTES
from data_pipeline.tokenization import as_utf8, tokenize
from pgn_keras.decoding.abstraction import Abstractor, Searched
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.excerpts import Written
from pgn_keras.decoding.extraction import extract
from pgn_keras.decoding.length import LENGTH_SPEC, Length
from pgn_keras.decoding.reading import Reader
from pgn_keras.decoding.rules import Rule
from pgn_keras.models.interface import SummarizationModel
from pgn_keras.settings.config import Config

MOST_SERVED_TEXTS = 4096


class Decoded(NamedTuple):
    written: Written
    truncated: tf.Tensor  # [B] bool: the article is longer than the model reads
    words: tf.RaggedTensor  # The article's, as the tokenizer gave them.
    mended_words: tf.RaggedTensor  # With any full stops that the model restored.
    spellings: tf.RaggedTensor  # Of those.
    source_ids: tf.RaggedTensor  # Of as many of those as it read.
    searched: Searched | None  # None in the extractive style.


class TextSummarizer(tf.Module):
    """Summarizes in the style of `config`. Styles of one model can share a compiled `reader`."""

    def __init__(
        self,
        model: SummarizationModel,
        config: Config,
        compiled: bool = True,
        dials: Dials | None = None,
        rules: Sequence[Rule] = (),
        reader: Reader | None = None,
    ) -> None:
        super().__init__()
        self.codec, self.config = model.codec, config
        self.reader, self._abstractor = reader, None
        dials = dials or Dials.fixed(config)
        if model.selector is not None and reader is None:
            self.reader = Reader(model.selector, model.codec, config, compiled, dials)
        if config.summary_style == "abstractive":
            self._abstractor = Abstractor(model, config, compiled, dials, rules)
        texts = tf.TensorSpec([None], tf.string, "article")
        self.decode = tf.function(
            self.decode_eagerly,
            [texts, tf.TensorSpec([None], tf.bool), LENGTH_SPEC],
            autograph=False,
        )
        self.serve = tf.function(self._serve, [texts], autograph=False)

    def _serve(self, article: tf.Tensor) -> dict[str, tf.Tensor]:
        sizes = tf.cast(tf.strings.length(article), tf.int64)
        fits = (tf.size(article) <= MOST_SERVED_TEXTS) & (tf.reduce_sum(sizes) <= MAX_RECORD_BYTES)
        limits = f"{MOST_SERVED_TEXTS:,} articles or {MAX_RECORD_BYTES / 1e6:g} MB in all"
        with tf.control_dependencies(
            [tf.Assert(fits, [f"The call is over the limit of {limits}."])]
        ):
            article = tf.identity(article)
        decoded = self.decode(
            article, tf.zeros_like(article, tf.bool), Length.of(self.config, article)
        )
        searched = decoded.searched
        return decoded.written._asdict() | {
            "mean_log_prob": searched.mean_log_prob
            if searched
            else tf.zeros_like(article, tf.float32),
            "truncated": decoded.truncated,
        }

    def decode_eagerly(self, texts: tf.Tensor, tokenized: tf.Tensor, asked: Length) -> Decoded:
        """What `decode` traces. For a single batch this is seconds sooner than tracing it."""
        texts = as_utf8(texts)
        article = tokenize(texts, tokenized)
        words, reading, searched = article.words, None, None
        if self.reader is None:
            source = self.codec.encode_source(words, self.config.search_source_limit)
        else:
            reading = self.reader(article)
            article, source = (
                reading.article,
                tf.RaggedTensor.from_tensor(reading.ids, reading.lengths),
            )
        if self._abstractor is not None:
            written, searched = self._abstractor(texts, article, source, reading, asked)
        else:
            assert reading is not None
            written = extract(texts, reading, self.config, asked)
        begins_word = tf.cast(self.codec.roles(source.values) == Role.WORD, tf.int64)
        truncated = tf.reduce_sum(source.with_values(begins_word), 1) < article.words.row_lengths()
        return Decoded(
            written, truncated, words, article.words, article.spellings, source, searched
        )
