"""Reuses the programs of summarizers that are gone, since XLA never frees what it has compiled."""

import weakref
from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any

from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.models import SummarizationModel
from pgn_keras.storage.checkpoints import WEIGHTS, Checkpoint
from pgn_keras.storage.loading import check_coverage, load_model
from pgn_keras.storage.runs import Run
from pgn_keras.storage.weights import named_weights, restore

_MOST_IDLE = 6  # Each holds its weights.

_Entry = tuple[Hashable, SummarizationModel, TextSummarizer]

# A deque's appends and removals are atomic, and a finalizer can run in any thread at any time.
_idle: deque[_Entry] = deque(maxlen=_MOST_IDLE)


class Lease:
    """A model and its graph. With a `key`, they go to the next taker once this is dropped."""

    def __init__(
        self, model: SummarizationModel, graph: TextSummarizer, key: Hashable = None
    ) -> None:
        self._model, self.graph = model, graph
        self._return = weakref.finalize(self, _idle.append, (key, model, graph)) if key else None

    @classmethod
    def of(cls, run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> "Lease":
        check_coverage(checkpoint.progress, settings)
        idf = run.idf and (run.idf.source.tobytes(), run.idf.target.tobytes())
        # A checkpoint may predate the run's reconstructor, whose weights would then be stale.
        names = frozenset(name for name in checkpoint.arrays if name.startswith(WEIGHTS))
        key = (run.config, names, run.vocabulary.digest, idf, str(run.assets))
        if entry := _take(key):
            _, model, graph = entry
            restore(named_weights(model), checkpoint.arrays, may_add=True)
            return cls(model, graph, key)
        model = load_model(run, checkpoint, settings, may_add=True)
        return cls(model, TextSummarizer(model, model.config), key)

    def keep_model(self) -> SummarizationModel:
        """Whoever has the model may outlive this lease, so no other may take it over."""
        if self._return is not None:
            self._return.detach()
        return self._model


def _take(key: Hashable) -> _Entry | None:
    for _ in range(len(_idle)):
        try:
            entry = _idle.popleft()
        except IndexError:
            break
        if entry[0] == key:
            return entry
        _idle.append(entry)
    return None
