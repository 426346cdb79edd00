"""Bootstrap intervals and tests over per-example scores. Seeded, so a table is repeatable."""

import numpy as np

RESAMPLES = 2000
_SEED = 0


def confidence_intervals(scores: np.ndarray) -> np.ndarray:
    """95% percentile intervals of the column means: [N, 3] -> [3, 2], low then high."""
    return np.percentile(resampled_means(scores), [2.5, 97.5], axis=0).T


def paired_p_values(baseline: np.ndarray, system: np.ndarray) -> np.ndarray:
    """Two-sided p-values for equal means, given the same examples: [N, 3], [N, 3] -> [3]."""
    differences = system - baseline
    observed = differences.mean(axis=0)
    # Centred, the resampled means show how far chance moves the difference of equal systems.
    chance = resampled_means(differences) - observed
    as_extreme = (np.abs(chance) >= np.abs(observed)).sum(axis=0)
    return np.maximum((as_extreme + 1) / (RESAMPLES + 1), least_p_values(differences))


def least_p_values(differences: np.ndarray) -> np.ndarray:
    """[N, 3] -> [3]. Equal systems agree in direction on all n that differ with chance 2 / 2^n.

    A handful of examples has too little spread to resample: one alone would look significant.
    """
    return np.minimum(1.0, 2.0 ** (1 - np.count_nonzero(differences, axis=0)))


def resampled_means(scores: np.ndarray) -> np.ndarray:
    """[N, 3] -> [RESAMPLES, 3]. One resample at a time, so memory does not grow with RESAMPLES."""
    random = np.random.default_rng(_SEED)
    count = len(scores)
    draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
    return np.array([np.bincount(draw, minlength=count) @ scores for draw in draws]) / count
