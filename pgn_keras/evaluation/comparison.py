"""Scores systems' summaries against references, on disk or in memory. No TensorFlow."""

from collections.abc import Iterable, Sequence

import numpy as np
from tqdm import tqdm

from data_pipeline.errors import UserError
from data_pipeline.readers.cells import scalar_text, without_sentence_marks
from pgn_keras.decoding.summary import Summary
from pgn_keras.evaluation.pairing import paired_positions
from pgn_keras.evaluation.rouge import Rouge, check_length, score_summary
from pgn_keras.evaluation.summary_files import Summaries, by_rank
from pgn_keras.evaluation.text_forms import comparable_texts


def score_systems(references: Summaries, systems: Sequence[Summaries]) -> list[np.ndarray]:
    """For each system, [the references' records, 3]."""
    # Every mismatch is found before the slow part starts.
    pairings = [paired_positions(references, system) for system in systems]
    comparable = comparable_texts(references, systems)
    layers, system_texts = comparable[: -len(systems)], comparable[-len(systems) :]
    reference_texts = [[layer[n] for layer in layers if n in layer] for n in references.texts]
    scores = []
    for system, texts, positions in zip(systems, system_texts, pairings, strict=True):
        summaries = tqdm([texts[p] for p in positions], desc=system.path, leave=False, disable=None)
        scores.append(np.array(list(map(score_summary, reference_texts, summaries))))
    return scores


def mean_rouge(
    references: Iterable[str | Sequence[str]], summaries: Iterable[str | Summary]
) -> Rouge:
    if isinstance(references, str) or isinstance(summaries, str | Summary):
        raise TypeError("pass a list of references and a list of summaries, not one text")
    records = [
        [_text(text) for text in own]
        if isinstance(own, Iterable) and not isinstance(own, str | bytes)
        else [_text(own)]
        for own in references
    ]
    results = list(summaries)
    if len(records) != len(results):
        raise UserError(f"there are {len(records):,} references for {len(results):,} summaries")
    first, *others = by_rank(records) or [{}]
    if not first:
        raise UserError("there is no reference to score against")
    texts = {n: _text(getattr(result, "summary", result)) for n, result in enumerate(results)}
    tokens = {n: result.tokens for n, result in enumerate(results) if isinstance(result, Summary)}
    system = Summaries(
        "summaries", texts, len(texts), tokens=tokens if len(tokens) == len(texts) else None
    )
    (scores,) = score_systems(
        Summaries("references", first, len(records), other_texts=others), [system]
    )
    return Rouge(*scores.mean(0).tolist())


def _text(value: object) -> str:
    is_null = value is None or (isinstance(value, float) and np.isnan(value))
    if not (is_null or isinstance(value, str | bytes)):
        raise TypeError(f"a summary must be a str, not a {type(value).__name__}")
    text = without_sentence_marks(scalar_text(value))
    check_length(text, "rouge")
    return text
