"""The compiled summarizers of a model, and which of them a request needs."""

import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.results import batches_at_once, summarize_batch
from pgn_keras.decoding.summary import Summary
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.decoding.warm_up import warm_up_batches
from pgn_keras.models import SummarizationModel
from pgn_keras.serving.batcher import Batcher
from pgn_keras.settings.config import Config


class OverloadedError(Exception):
    pass


class Order(NamedTuple):
    """One article. What it leaves as None is the server's own setting."""

    article: str
    style: str | None = None
    sentences: int | None = None
    max_words: int | None = None


class Engine:
    """It compiles all that it can need when it is made."""

    def __init__(self, model: SummarizationModel, max_queue: int) -> None:
        self.config, self._max_queue = model.config, max_queue
        self._config_of = functools.lru_cache(1024)(self._configure)
        self._batchers: dict[tuple[str, bool], Batcher[tuple[str, Config], Summary]] = {}
        reader = None
        for style, sentences in itertools.product(self.config.styles, (None, 1)):
            config = self._configure(style, sentences, None)
            if _program(config) not in self._batchers:
                graph = TextSummarizer(model, config, reader=reader)
                reader, work = graph.reader, functools.partial(_summarize, graph)
                for articles in warm_up_batches(config):
                    work([(article, config) for article in articles])
                batcher = Batcher(work, config.decode_batch_size, batches_at_once(graph))
                self._batchers[_program(config)] = batcher

    def submit(self, orders: Sequence[Order]) -> list[Future[Summary]]:
        """Takes all of the orders or none. An idle engine takes any number."""
        configs = [self._config_of(*order[1:]) for order in orders]
        waiting = sum(map(len, self._batchers.values()))
        if waiting and waiting + len(orders) > self._max_queue:
            raise OverloadedError(f"the queue is full, with {waiting:,} articles; try again later")
        return [
            self._batchers[_program(config)].submit((order.article, config))
            for order, config in zip(orders, configs, strict=True)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for batcher in self._batchers.values():
            batcher.close()

    def _configure(self, style: str | None, sentences: int | None, max_words: int | None) -> Config:
        """As `decode` would be under these flags. A length replaces the server's own."""
        settings: dict[str, Any] = {"style": style} if style else {}
        if sentences or max_words:
            settings |= {"sentences": sentences, "max_words": max_words}
        config = self.config.updated(settings)
        if (
            config.summary_style == "abstractive"
            and config.max_dec_steps > self.config.max_dec_steps
        ):
            raise UserError(
                f"max_words={max_words} is more than this server's abstractive style can write. "
                f"Ask for fewer, or start it with --max_dec_steps={config.max_dec_steps}"
            )
        return config


def _program(config: Config) -> tuple[str, bool]:
    """What tells the compiled programs apart. Lengths are their data."""
    return (
        config.summary_style,
        config.summary_style == "extractive" or config.keeps_sentences_whole,
    )


def _summarize(graph: TextSummarizer, orders: list[tuple[str, Config]]) -> list[Summary]:
    documents = [Document("", article, None, "") for article, _ in orders]
    return summarize_batch(graph, documents, Length.of_each([config for _, config in orders]))
