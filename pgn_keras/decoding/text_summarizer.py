"""Raw strings to summaries as one TensorFlow graph, which decoding and the SavedModel share."""

import math
from typing import NamedTuple

import tensorflow as tf

from data_pipeline.batching import padded_width
from data_pipeline.codec import Role
from data_pipeline.detokenization import detokenize
from data_pipeline.tokenization import Tokens, tokenize
from pgn_keras.config import Config
from pgn_keras.decoding.beam_search import BeamSearch, Found
from pgn_keras.models.interface import SummarizationModel


class Decoded(NamedTuple):
    summary: tf.Tensor  # [B] string
    tokens: tf.Tensor  # [B] string
    mean_log_prob: tf.Tensor  # [B]
    article: Tokens
    words_read: tf.Tensor  # [B]: how many of the article's words came before the cut
    source_ids: tf.RaggedTensor
    summary_ids: tf.RaggedTensor


class TextSummarizer(tf.Module):
    def __init__(self, model: SummarizationModel, config: Config, compiled: bool = True) -> None:
        super().__init__()
        self.codec, self.beam_search, self.config = (
            model.codec,
            BeamSearch(model, config, compiled),
            config,
        )
        texts = tf.TensorSpec([None], tf.string, "article")
        self.decode = tf.function(
            self._decode, [texts, tf.TensorSpec([None], tf.bool)], autograph=False
        )
        self.serve = tf.function(self._serve, [texts], autograph=False)

    def _serve(self, article: tf.Tensor) -> dict[str, tf.Tensor]:
        decoded = self.decode(article, tf.zeros_like(article, tf.bool))
        return {name: getattr(decoded, name) for name in ("summary", "tokens", "mean_log_prob")}

    def _decode(self, texts: tf.Tensor, tokenized: tf.Tensor) -> Decoded:
        article = tokenize(texts, tokenized)
        source = self.codec.encode_source(article.words, self.config.search_source_limit)
        found = self._search_in_batches(source)
        ids = tf.RaggedTensor.from_tensor(found.ids, found.lengths)
        words = self.codec.decode(ids, source, article.words)
        begins_word = tf.cast(self.codec.roles(source.values) == Role.WORD, tf.int32)
        return Decoded(
            summary=detokenize(words, article),
            tokens=tf.strings.reduce_join(words, 1, separator=" "),
            mean_log_prob=found.mean_log_prob,
            article=article,
            words_read=tf.reduce_sum(source.with_values(begins_word), 1),
            source_ids=source,
            summary_ids=ids,
        )

    def _search_in_batches(self, source: tf.RaggedTensor) -> Found:
        """Searches any number of articles in a few fixed shapes, since XLA compiles each anew."""
        config = self.config
        largest = config.decode_batch_size
        sizes = tf.constant([1, math.ceil(largest / 4), largest])
        all_ids = source.to_tensor(shape=[None, config.search_source_limit])
        all_lengths = tf.cast(source.row_lengths(), tf.int32)
        total = tf.size(all_lengths)

        def search(start: tf.Tensor, found: Found) -> tuple[tf.Tensor, Found]:
            ids, lengths = all_ids[start : start + largest], all_lengths[start : start + largest]
            count = tf.size(lengths)
            filling = tf.reduce_min(sizes[sizes >= count]) - count
            ids = ids[:, : padded_width(tf.reduce_max(lengths), config.search_source_limit)]
            batch = self.beam_search.search(
                tf.pad(ids, [[0, filling], [0, 0]]), tf.pad(lengths, [[0, filling]])
            )
            rows = tf.range(start, start + count)[:, None]
            return start + largest, tf.nest.map_structure(
                lambda old, new: tf.tensor_scatter_nd_update(old, rows, new[:count]), found, batch
            )

        empty = Found(
            tf.zeros([total, config.max_dec_steps], tf.int32),
            tf.zeros([total], tf.int32),
            tf.zeros([total]),
        )
        return tf.while_loop(
            lambda start, _: start < total, search, (0, empty), parallel_iterations=1
        )[1]
