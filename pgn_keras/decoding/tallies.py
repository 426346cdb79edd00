"""What the log says of a stream of results, beside their scores."""

import logging

from data_pipeline.codec import Codec
from data_pipeline.examples import Tally
from data_pipeline.preparation import report_unknown_rate
from pgn_keras.decoding.results import Result
from pgn_keras.settings.config import Config

_log = logging.getLogger(__name__)


class Tallies:
    def __init__(self, config: Config, codec: Codec) -> None:
        self._config, self._codec = config, codec
        self._empty, self._truncated, self._cut_short, self._joined = (Tally() for _ in range(4))
        self.count = self._unknown = self._tokens = self._searched = 0
        self._p_gen = 0.0

    def add(self, result: Result) -> None:
        summary, ids = result.summary, result.source_ids
        self.count += 1
        self._unknown += int(((ids >= self._codec.size) | (ids == self._codec.unk_id)).sum())
        self._tokens += len(ids)
        if result.searched and len(result.searched.summary_ids):
            self._searched += 1
            self._p_gen += float(result.searched.mean_p_gen)
        for tally, holds in (
            (self._empty, not len(result.article_words)),
            (self._truncated, summary.truncated),
            (self._cut_short, summary.cut_short),
            (self._joined, summary.joined),
        ):
            if holds:
                tally.add(result.document)

    def report(self, with_statistics: bool) -> None:
        config = self._config
        if with_statistics:
            report_unknown_rate(self._unknown / max(self._tokens, 1))
            if config.summary_style == "extractive":
                _log.info("Mean p_gen: 0, as the extractive style only copies.")
            elif self._searched and config.pointer_gen:
                _log.info("Mean p_gen: %.3f.", self._p_gen / self._searched)
        self._empty.report("Records with no text")
        self._truncated.report(
            f"Articles cut to their first {config.search_source_limit} tokens (--max_enc_steps)"
        )
        self._cut_short.report("Summaries cut short by the length limit")
        self._joined.report("Summaries with a sentence that joins several of the article's")
