"""Reuses the programs of summarizers that are gone, since XLA never frees what it has compiled."""

import weakref
from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any

from pgn_keras.checkpoints import Checkpoint
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.loading import check_coverage, load_for_decoding
from pgn_keras.run_directory import Run
from pgn_keras.weights import Variables, named_weights, restore

_MOST_IDLE = 6  # Each holds its weights.

# A deque's appends and removals are atomic, and a finalizer can run in any thread at any time.
_idle: deque[tuple[Hashable, Variables, TextSummarizer]] = deque(maxlen=_MOST_IDLE)


class Lease:
    """A graph with a checkpoint's weights, which goes to the next taker once this is dropped."""

    def __init__(self, run: Run, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> None:
        check_coverage(checkpoint.progress, settings)
        idf = None if run.idf is None else run.idf.source.tobytes()
        # All that a graph holds besides its weights.
        key = (
            run.config,
            checkpoint.progress.coverage,
            run.vocabulary.digest,
            idf,
            str(run.assets),
        )
        if entry := _take(key):
            _, variables, self.graph = entry
            restore(variables, checkpoint.arrays)
        else:
            loaded = load_for_decoding(run, checkpoint, settings)
            variables = named_weights(loaded.variables)
            self.graph = TextSummarizer(loaded.model, loaded.config)
        weakref.finalize(self, _idle.append, (key, variables, self.graph))


def _take(key: Hashable) -> tuple[Hashable, Variables, TextSummarizer] | None:
    for _ in range(len(_idle)):
        try:
            entry = _idle.popleft()
        except IndexError:
            break
        if entry[0] == key:
            return entry
        _idle.append(entry)
    return None
