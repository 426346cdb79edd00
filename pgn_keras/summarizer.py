"""The Python interface for summarizing text."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from pgn_keras.runtime import start_tensorflow

if TYPE_CHECKING:
    from pgn_keras.decoding.text_summarizer import TextSummarizer


@dataclass(frozen=True)
class Summary:
    """The result for one text.

    Attributes:
        id: The text's position in the input, from "0".
        summary: Cased and punctuated for people. Empty if the text is.
        tokens: The model's tokens, joined by spaces.
        mean_log_prob: The search's score: the log-probability per token.
        truncated: Whether the text was longer than the model reads.
    """

    id: str
    summary: str
    tokens: str
    mean_log_prob: float
    truncated: bool


class Summarizer:
    """Summarizes raw text with a trained run.

    >>> summarizer = Summarizer.load("runs/default", beam_size=8)
    >>> summarizer.summarize(["The first article.", "The second."])[0].summary
    """

    def __init__(self, graph: "TextSummarizer") -> None:
        self._graph = graph

    @classmethod
    def load(
        cls, run_dir: str | os.PathLike[str], checkpoint: str = "latest", **settings: Any
    ) -> Self:
        """Opens a run.

        Args:
            run_dir: The run's folder.
            checkpoint: "latest" or "best".
            settings: Decoding flags by name, such as `block_ngram=3` or `max_enc_steps=800`.

        Raises:
            UserError: The run is missing or damaged, or a setting does not fit it.
        """
        if checkpoint not in ("latest", "best"):
            raise ValueError(f'checkpoint must be "latest" or "best", not {checkpoint!r}')
        start_tensorflow()
        from pgn_keras.checkpoints import WEIGHTS
        from pgn_keras.decoding.text_summarizer import TextSummarizer
        from pgn_keras.loading import load_for_decoding
        from pgn_keras.run_directory import Run

        run = Run.open(Path(run_dir), settings)
        loaded = load_for_decoding(run, run.load_checkpoint(checkpoint, WEIGHTS), settings)
        return cls(TextSummarizer(loaded.model, loaded.config))

    @overload
    def summarize(self, texts: Sequence[str]) -> list[Summary]: ...  # type: ignore[overload-overlap]

    @overload
    def summarize(self, texts: Iterable[str]) -> Iterator[Summary]: ...

    def summarize(self, texts: Iterable[str]) -> Iterable[Summary]:
        """One result per text, in order: a list for a sequence, and otherwise a `stream`."""
        results = self.stream(texts)
        return list(results) if isinstance(texts, Sequence) else results

    def stream(self, texts: Iterable[str]) -> Iterator[Summary]:
        """Reads `texts` a batch at a time, as results are asked for, so it may be endless."""
        from data_pipeline.documents import Document
        from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
        from pgn_keras.decoding.results import decode_documents

        if isinstance(texts, str | bytes):
            raise TypeError("pass a list of texts, not one text")

        def document(index: int, text: str) -> Document:
            if not isinstance(text, str):
                raise TypeError(f"text {index} is a {type(text).__name__}, not a str")
            if len(text) > MAX_RECORD_BYTES:
                raise too_large(f"text {index}")
            return Document(str(index), text, None, f"text {index}")

        documents = itertools.starmap(document, enumerate(texts))
        return (result.summary for result in decode_documents(self._graph, documents))
