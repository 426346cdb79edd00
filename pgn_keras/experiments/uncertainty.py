"""How far a mean over seeds and examples would move with other seeds and other examples."""

from typing import NamedTuple

import numpy as np

from pgn_keras.evaluation.bootstrap import RESAMPLES, least_p_values, resampled_means

_DRAWS = 100 * RESAMPLES  # With three seeds, t has tails that fewer draws would misjudge.
_SEED = 0


class Estimate(NamedTuple):
    mean: float
    low: float  # Of the 95% interval.
    high: float
    p_value: float  # Two-sided, for a true mean of zero.


def estimate(scores: np.ndarray) -> list[Estimate]:
    """[S seeds, N examples, M measures] -> one for each measure. S is 2 or more.

    The error is the sum of two draws: the examples' from the bootstrap, and the seeds' from
    Student's t. Resampling as few as three seeds would give intervals far too narrow. Both draws
    hold the part that varies by seed and example together, so the intervals err on the wide side.
    """
    seeds, by_example = len(scores), scores.mean(0)
    means = by_example.mean(0)
    of_examples = np.tile(resampled_means(by_example) - means, (_DRAWS // RESAMPLES, 1))
    standard_error = scores.mean(1).std(0, ddof=1) / np.sqrt(seeds)
    of_seeds = standard_error * np.random.default_rng(_SEED).standard_t(seeds - 1, (_DRAWS, 1))
    errors = np.abs(of_examples + of_seeds)
    margins = np.percentile(errors, 95, axis=0)
    p_values = np.maximum(np.mean(errors >= np.abs(means), 0), least_p_values(by_example))
    return list(map(Estimate, means, means - margins, means + margins, p_values))
