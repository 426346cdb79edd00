"""What the model looked at while it wrote a summary, word by word, for the report."""

import numpy as np
import tensorflow as tf

from data_pipeline.codec import Role
from data_pipeline.detokenization import unescape
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import UNK_ID, Vocabulary, split_words
from pgn_keras.decoding.results import Result
from pgn_keras.decoding.scoring import rouge_of
from pgn_keras.evaluation.report import ReportEntry
from pgn_keras.layers.recurrence import shaped_like
from pgn_keras.models.interface import SummarizationModel


class Explainer:
    """Replays a summary through `step`, so that the search need not record what it rarely shows."""

    def __init__(
        self, model: SummarizationModel, vocabulary: Vocabulary, idf: IdfTables | None
    ) -> None:
        self._model, self._vocabulary, self._idf = model, vocabulary, idf
        self._replay = tf.function(
            self._alignments, [tf.TensorSpec([None], tf.int32)] * 2, autograph=False
        )

    def entry(self, result: Result) -> ReportEntry:
        source, summary = self._by_word(result.source_ids), self._by_word(result.summary_ids)
        read = len(source)
        looked = {"attention": np.zeros((len(result.summary_ids), len(result.source_ids)))}
        if len(result.summary_ids):
            looked = {
                k: v.numpy() for k, v in self._replay(result.source_ids, result.summary_ids).items()
            }
        mean = summary / summary.sum(1, keepdims=True)  # A word's pieces are averaged.
        by_word = {k: mean @ v if k == "p_gen" else mean @ v @ source.T for k, v in looked.items()}

        article = _plain(result.article_spellings)
        ids = [
            self._vocabulary.ids.get(word.decode(), UNK_ID) for word in result.article_words[:read]
        ]
        return ReportEntry(
            id=result.summary.id,
            article_words=article[:read],
            unread_words=article[read:],
            summary_words=_plain(split_words(result.summary.tokens)),
            summary=result.summary.summary,
            attention=by_word["attention"],
            copy_attention=by_word.get("copy_attention"),
            p_gen=by_word.get("p_gen"),
            source_idf=None if self._idf is None else self._idf.source[ids],
            reference=result.document.summary or None,
            rouge=rouge_of(result) if result.reference else None,
        )

    def _by_word(self, ids: np.ndarray) -> np.ndarray:
        """[words, ids]: 1 where an id is part of a word."""
        roles = self._model.codec.roles(tf.constant(ids, tf.int32)).numpy()
        in_word = roles != Role.MARKER
        begins = (roles == Role.WORD) | (in_word & (np.cumsum(in_word) == 1))
        return ((np.cumsum(begins) - 1 == np.arange(begins.sum())[:, None]) & in_word).astype(float)

    def _alignments(self, source_ids: tf.Tensor, summary_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        model = self._model
        memory, state = model.start(
            source_ids[None], tf.size(source_ids)[None], 1, model.config.max_dec_steps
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


def _plain(words: np.ndarray | list[str]) -> list[str]:
    return [word.decode() for word in unescape(tf.constant(words, tf.string)).numpy()]
