"""--mode=score: ROUGE for summaries on disk. Does not import TensorFlow."""

from collections.abc import Sequence

import numpy as np

from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions
from pgn_keras.evaluation.comparison import score_systems
from pgn_keras.evaluation.summary_files import read_references, read_system
from pgn_keras.evaluation.table import format_table

_DEFAULTS = ReadOptions(needs=("summary",))


def score(reference: str, decoded: Sequence[str], options: ReadOptions = _DEFAULTS) -> None:
    """Prints each system's ROUGE, and tests each later system against the first."""
    if not reference or not decoded or not all(decoded):
        raise UserError("--mode=score needs --reference=PATH and --decoded=PATH[,PATH...].")
    references = read_references(reference, options)
    systems = [read_system(path, reference, options) for path in decoded]

    results: dict[str, np.ndarray] = {}
    for path, scores in zip(decoded, score_systems(references, systems), strict=True):
        results[f"{path} (#{len(results) + 1})" if path in results else path] = scores
    print(format_table(results))
