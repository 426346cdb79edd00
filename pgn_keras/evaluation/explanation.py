"""What the model looked at while it wrote a summary, word by word, for the report."""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

from data_pipeline.codec import Role
from data_pipeline.detokenization import unescape
from data_pipeline.vocabulary import UNK_ID
from pgn_keras.decoding.results import Result, decode_documents
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.report import ReportEntry
from pgn_keras.evaluation.scoreboard import can_be_scored, rouge_of
from pgn_keras.kernels.tensors import shaped_like
from pgn_keras.models.interface import SummarizationModel


class Explainer:
    """Replays a summary through `step`, so that the search need not record what it rarely shows."""

    def __init__(self, model: SummarizationModel) -> None:
        self._model, self._vocabulary, self._idf = (
            model,
            model.lexicon.vocabulary,
            model.lexicon.idf,
        )
        ids = tf.TensorSpec([None], tf.int32)
        hints = tf.TensorSpec([None, model.config.emb_dim * model.config.salience])
        self._replay = tf.function(self._alignments, [ids, hints, ids], autograph=False)

    def entry(self, result: Result) -> ReportEntry:
        """An extractive summary has no attention, so the other style's is shown beside it."""
        written = result
        if result.searched is None:
            (written,) = decode_documents(self._abstractive, [result.document])
        searched = written.searched
        assert searched is not None
        source_words, summary_words = map(self._words_of, (result.source_ids, searched.summary_ids))
        read, wrote = (int(words.max(initial=-1)) + 1 for words in (source_words, summary_words))
        looked = {"attention": np.zeros((len(searched.summary_ids), len(searched.source_ids)))}
        if len(searched.summary_ids):
            replayed = self._replay(searched.source_ids, searched.hints, searched.summary_ids)
            looked = {name: values.numpy() for name, values in replayed.items()}
        pieces = _sums(np.ones(len(summary_words)), summary_words, wrote)
        by_word = {}
        for name, values in looked.items():
            if name != "p_gen":
                values = _sums(values.T, source_words[searched.positions], read).T
            by_word[name] = (_sums(values, summary_words, wrote).T / pieces).T  # Their mean.

        article = _plain(result.article_spellings)
        ids = [
            self._vocabulary.ids.get(word.decode(), UNK_ID) for word in result.mended_words[:read]
        ]
        return ReportEntry(
            text=result.document.article,
            result=result.summary,
            article_words=article[:read],
            unread_words=article[read:],
            summary_words=_plain(searched.summary_words),
            other_summary=None if written is result else written.summary.summary,
            attention=by_word["attention"],
            copy_attention=by_word.get("copy_attention"),
            p_gen=by_word.get("p_gen"),
            source_idf=None if self._idf is None else self._idf.source[ids],
            reference=result.document.summary or None,
            rouge=rouge_of(result) if can_be_scored(result) else None,
        )

    @functools.cached_property
    def _abstractive(self) -> TextSummarizer:
        config = dataclasses.replace(self._model.config, style="abstractive")
        return TextSummarizer(self._model, config)

    def _words_of(self, ids: np.ndarray) -> np.ndarray:
        """For each id, the index of the word that it is part of, or -1."""
        roles = self._model.codec.roles(tf.constant(ids, tf.int32)).numpy()
        in_word = roles != Role.MARKER
        begins = (roles == Role.WORD) | (in_word & (np.cumsum(in_word) == 1))
        return np.where(in_word, np.cumsum(begins) - 1, -1)

    def _alignments(
        self, source_ids: tf.Tensor, hints: tf.Tensor, summary_ids: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        model = self._model
        hinted = {"hints": hints[None]} if model.config.salience else {}
        memory, state = model.start(
            source_ids[None], tf.size(source_ids)[None], 1, model.config.max_dec_steps, **hinted
        )
        tokens = model.decoder_inputs(summary_ids[None])[0]

        def advance(time: tf.Tensor, state: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
            candidates, state = model.step(memory, state, tf.reshape(tokens[time], [1, 1]), time, 1)
            return {
                k: v[0, 0] for k, v in candidates.alignment._asdict().items() if v is not None
            }, state

        def body(
            time: tf.Tensor, state: tf.Tensor, rows: dict[str, tf.TensorArray]
        ) -> tuple[object, ...]:
            looked, next_state = advance(time, state)
            next_state = shaped_like(next_state, state)
            return time + 1, next_state, {k: rows[k].write(time, v) for k, v in looked.items()}

        rows = {
            name: tf.TensorArray(tf.float32, tf.size(tokens))
            for name in advance(tf.constant(0), state)[0]
        }
        *_, rows = tf.while_loop(lambda time, *_: time < tf.size(tokens), body, (0, state, rows))
        return {name: array.stack() for name, array in rows.items()}


def _sums(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """[N, ...], [N] -> [count, ...]. Rows of group -1 are left out."""
    return tf.math.unsorted_segment_sum(rows.astype(float), groups, count).numpy()


def _plain(words: np.ndarray) -> list[str]:
    return [word.decode() for word in unescape(tf.constant(words, tf.string)).numpy()]
