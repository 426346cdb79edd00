"""--mode=score: ROUGE for summaries on disk. Does not import TensorFlow."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from data_pipeline.errors import UserError
from data_pipeline.readers import ReadOptions
from pgn_keras.evaluation.pairing import paired_positions
from pgn_keras.evaluation.rouge import score_summary
from pgn_keras.evaluation.summary_files import read_references, read_system
from pgn_keras.evaluation.table import format_table
from pgn_keras.evaluation.text_forms import comparable_texts

_DEFAULTS = ReadOptions(needs=("summary",))


def score(reference: str, decoded: Sequence[str], options: ReadOptions = _DEFAULTS) -> None:
    """Prints each system's ROUGE, and tests each later system against the first."""
    if not reference or not decoded or not all(decoded):
        raise UserError("--mode=score needs --reference=PATH and --decoded=PATH[,PATH...].")
    references = read_references(reference, options)
    systems = [read_system(path, reference, options) for path in decoded]
    # Every mismatch is found before the slow part starts.
    pairings = [paired_positions(references, system) for system in systems]
    comparable = comparable_texts(references, systems)
    layers, system_texts = comparable[: -len(systems)], comparable[-len(systems) :]
    reference_texts = [[layer[n] for layer in layers if n in layer] for n in references.texts]

    results: dict[str, np.ndarray] = {}
    for path, texts, positions in zip(decoded, system_texts, pairings, strict=True):
        summaries = tqdm([texts[p] for p in positions], desc=path, leave=False, disable=None)
        name = f"{path} (#{len(results) + 1})" if path in results else path
        results[name] = np.array(list(map(score_summary, reference_texts, summaries)))
    print(format_table(results))
