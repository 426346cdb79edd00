"""The Python interface for summarizing text."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from data_pipeline.errors import UserError
from pgn_keras.decoding.summary import Summary
from pgn_keras.process.runtime import start_tensorflow, start_xla
from pgn_keras.settings.overrides import searching
from pgn_keras.storage import ready_models

if TYPE_CHECKING:
    from pgn_keras.decoding.rules import Rule
    from pgn_keras.inference.recycling import Lease
    from pgn_keras.models import SummarizationModel

_OF_THE_MODEL = ("attend_first", "coverage", "max_enc_steps", "precision")


class Summarizer:
    """Summarizes raw text with the ready model or a trained run.

    >>> [result] = Summarizer.pretrained().summarize(["A short text comes back as it is."])
    >>> result.summary
    'A short text comes back as it is.'
    """

    def __init__(self, lease: "Lease") -> None:
        self._lease = lease

    @classmethod
    def pretrained(
        cls, name: str | os.PathLike[str] = ready_models.DEFAULT, **settings: Any
    ) -> Self:
        """Opens a model that comes with the package, or a run's folder.

        `settings` are as for `load`: `style="abstractive"`, `sentences=2` or `max_words=50`, say.
        """
        return cls.load(ready_models.locate(name), **settings)

    @classmethod
    def load(
        cls,
        run_dir: str | os.PathLike[str],
        checkpoint: str = "",
        rules: Sequence["Rule"] = (),
        **settings: Any,
    ) -> Self:
        """Opens a run.

        Args:
            run_dir: The run's folder.
            checkpoint: "latest" or "best". By default the best, if validation chose one.
            rules: `Rule`s of your own for the search. They bring the abstractive style.
            settings: Decoding flags by name, such as `block_ngram=3` or `max_enc_steps=800`.

        Raises:
            UserError: The run is missing or damaged, or a setting does not fit it.
        """
        if checkpoint not in ("", "latest", "best"):
            raise ValueError(f'checkpoint must be "latest" or "best", not {checkpoint!r}')
        start_tensorflow()
        start_xla()
        from pgn_keras.inference.recycling import Lease
        from pgn_keras.storage.checkpoints import WEIGHTS
        from pgn_keras.storage.runs import Run

        run = Run.open(Path(run_dir), settings)
        loaded = cls(Lease.of(run, run.load_checkpoint(checkpoint, WEIGHTS), settings))
        return cls.from_model(loaded.model, rules, **settings) if rules else loaded

    @classmethod
    def from_model(
        cls, model: "SummarizationModel", rules: Sequence["Rule"] = (), **settings: Any
    ) -> Self:
        """Summarizes with a model that you built or loaded, always with its current weights."""
        start_xla()
        from pgn_keras.decoding.rules import Rule
        from pgn_keras.decoding.text_summarizer import TextSummarizer
        from pgn_keras.inference.recycling import Lease

        if not all(isinstance(rule, Rule) for rule in rules):
            raise TypeError("each of `rules` must be an instance of a `Rule`")
        config = model.config.updated(settings | (searching(settings, "a rule") if rules else {}))
        for name in _OF_THE_MODEL:
            if getattr(config, name) != getattr(model.config, name):
                raise UserError(f"{name} is set when the model is made, and cannot change here")
        return cls(Lease(model, TextSummarizer(model, config, rules=rules)))

    @property
    def model(self) -> "SummarizationModel":
        """The Keras model. If you change its weights, as `fit` does, the summaries follow."""
        return self._lease.keep_model()

    @overload
    def summarize(self, texts: Sequence[str]) -> list[Summary]: ...  # type: ignore[overload-overlap]

    @overload
    def summarize(self, texts: Iterable[str]) -> Iterator[Summary]: ...

    def summarize(self, texts: Iterable[str]) -> Iterable[Summary]:
        """One result per text, in order: a list for a sequence, and otherwise a `stream`."""
        results = self.stream(texts)
        return list(results) if isinstance(texts, Sequence) else results

    def stream(self, texts: Iterable[str]) -> Iterator[Summary]:
        """Reads `texts` in batches, as results are asked for, so it may be endless."""
        from data_pipeline.documents import Document
        from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
        from pgn_keras.decoding.results import summarize_documents

        if isinstance(texts, str | bytes):
            raise TypeError("pass a list of texts, not one text")

        def document(index: int, text: str) -> Document:
            if not isinstance(text, str):
                raise TypeError(f"text {index} is a {type(text).__name__}, not a str")
            if len(text) > MAX_RECORD_BYTES:
                raise too_large(f"text {index}")
            return Document(str(index), text, None, f"text {index}")

        def summaries(lease: "Lease") -> Iterator[Summary]:  # It may outlive this summarizer.
            documents = itertools.starmap(document, enumerate(texts))
            yield from summarize_documents(lease.graph, documents)

        return summaries(self._lease)
