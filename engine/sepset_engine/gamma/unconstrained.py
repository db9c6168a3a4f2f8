"""The unconstrained estimate: the inverse of the statistics' sample covariance."""

from itertools import product

import numpy as np

from sepset_engine.arrays import Floats, Ints, Ragged
from sepset_engine.blocks import BlockMatrix
from sepset_engine.control import Control
from sepset_engine.fitting.samples import Samples
from sepset_engine.gamma.dense_terms import invert, sum_of_terms
from sepset_engine.table import MISSING

_CELLS_PER_BATCH = 1 << 22
_MOST_INFLATION = 1e10


def unconstrained_gamma(
    samples: Samples, sets: Ragged, least_smoothing: float, control: Control
) -> tuple[BlockMatrix, float]:
    """Γ, and the share of the uniform distribution that had to be mixed in for it to exist."""
    counts = samples.state_counts
    statistics = [
        (members, np.array(states))
        for members in sets
        for states in product(*(range(1, count) for count in counts[members]))
    ]
    means, covariance = _sample_moments(samples, statistics, control)
    smoothing, inverse = 0.0, invert(covariance[None], _MOST_INFLATION)
    if inverse is None:
        uniform_means, uniform = _uniform_moments(counts, statistics)
        between = np.outer(means - uniform_means, means - uniform_means)
    while inverse is None:
        control.checkpoint("smoothing", 0, 0)
        smoothing = min(2 * smoothing, 1.0) if smoothing else least_smoothing
        mixture = (1 - smoothing) * (covariance + smoothing * between) + smoothing * uniform
        # Pairwise covariances can be indefinite, and a mixture that is only just definite would leave Γ
        # enormous. So they must be definite with half the uniform's part taken away.
        if (
            not samples.incomplete.any()
            or invert((mixture - smoothing / 2 * uniform)[None], np.inf) is not None
        ):
            inverse = invert(mixture[None], np.inf)
    return sum_of_terms(counts - 1, sets, [(np.arange(len(statistics))[None], inverse)]), smoothing


def _sample_moments(
    samples: Samples, statistics: list[tuple[Ints, Ints]], control: Control
) -> tuple[Floats, Floats]:
    """Each mean and covariance is over the rows in which its variables are observed."""
    size, rows, complete = len(statistics), len(samples.weights), not samples.incomplete.any()
    products = np.zeros((size, size))
    sums, totals = (np.zeros(size if complete else (size, size)) for _ in range(2))
    step = max(_CELLS_PER_BATCH // max(size, 1), size // 4, 1)
    for start in range(0, rows, step):
        control.checkpoint("covariances", start, rows)
        codes, roots = samples.codes[:, start : start + step], np.sqrt(samples.weights[start : start + step])
        held = roots * np.array(
            [(codes[members] == states[:, None]).all(0) for members, states in statistics]
        )
        seen = roots
        if not complete:
            seen = roots * np.array([(codes[members] != MISSING).all(0) for members, _ in statistics])
        products += held @ held.T
        sums += held @ seen.T
        totals += seen @ seen.T
    totals[totals == 0] = 1.0
    means = sums / totals
    if complete:
        return means, products / totals - np.outer(means, means)
    return means.diagonal(), products / totals - means * means.T


def _uniform_moments(state_counts: Ints, statistics: list[tuple[Ints, Ints]]) -> tuple[Floats, Floats]:
    means = np.array([np.prod(1 / state_counts[members]) for members, _ in statistics])
    holders = np.repeat(np.arange(len(statistics)), [len(members) for members, _ in statistics])
    variables, states = (np.concatenate(lists) for lists in zip(*statistics, strict=True))
    ratios = np.ones((len(means), len(means)))
    for variable, count in enumerate(state_counts):
        uses = variables == variable
        ratios[np.ix_(holders[uses], holders[uses])] *= count * np.equal.outer(states[uses], states[uses])
    return means, np.outer(means, means) * (ratios - 1)
