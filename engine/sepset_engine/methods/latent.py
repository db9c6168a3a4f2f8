"""The graph that is left once a few hidden continuous factors are allowed for."""

import math

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.covariance.correlation import Correlation, standardise
from sepset_engine.covariance.gaussian_fit import likeliest_covariance
from sepset_engine.covariance.low_rank import Decomposition, SparseMinusLowRank
from sepset_engine.covariance.repair import repair
from sepset_engine.covariance.statistics import column_correlation, require_matrices
from sepset_engine.errors import InvalidInputError
from sepset_engine.methods.penalties import (
    extended_bic,
    has_unpenalised,
    penalty_weights,
    refitted_price,
    require_non_negative,
)
from sepset_engine.methods.precision import structure_of
from sepset_engine.structure import Constraints, Covariance, Structure
from sepset_engine.table import Table

_EBIC_GAMMA = 0.5
_ROUNDS = 4
_PATIENCE = 2
_ROUGH = 1e-3
# What is left of a lifted penalty: enough for a solution to exist however few the rows.
_LIFTED = 0.03


def latent(
    data: Table | Covariance,
    control: Control,
    constraints: Constraints,
    *,
    penalty: float | None = None,
    rank_penalty: float | None = None,
) -> Structure:
    """Γ is the sparse part: the precision given the hidden factors.

    With a penalty, this is the convex estimator of Chandrasekaran, Parrilo and Willsky; the other, if left
    out, follows from rank_penalty = penalty √p. With neither, the number of factors is chosen by EBIC.
    """
    require_non_negative(penalty=penalty, rank_penalty=rank_penalty)
    if penalty == 0 or rank_penalty == 0:
        raise InvalidInputError("penalty and rank_penalty must be above 0, or one part absorbs the other.")
    correlation = _correlation(data, control)
    size = len(correlation.matrix)
    require_matrices(2 * size, control)
    if penalty is None and rank_penalty is not None:
        penalty = rank_penalty / math.sqrt(size or 1)
    weights = penalty_weights(correlation, constraints, correlation.caution if penalty is None else None)
    repaired = repair(correlation, data.names, definite=has_unpenalised(weights))
    sample = repaired.correlation.matrix
    if penalty is None:
        found, ebic = _choose_rank(sample, weights, correlation.sample_size, control)
        measures = {"ebic": ebic}
    else:
        rank_penalty = rank_penalty or penalty * math.sqrt(size)
        found = SparseMinusLowRank(sample, weights, size, control).solve(penalty, rank_penalty)
        measures = {"penalty": penalty, "rank_penalty": rank_penalty}
    if found is None:
        raise InvalidInputError(
            "The split into sparse and low-rank parts did not converge. Set a larger penalty or rank_penalty."
        )
    measures |= {"hidden_factors": found.factors.shape[1], "violation": found.violation} | repaired.measures
    return structure_of(found.sparse, correlation, constraints, repaired.notes, measures)


def _correlation(data: Table | Covariance, control: Control) -> Correlation:
    """Strong factors magnify the errors of pairwise correlations into edges, so EM's are preferred."""
    pairwise = column_correlation(data, control)
    if isinstance(data, Covariance) or not pairwise.counts.ndim:
        return pairwise
    if any(data.columns[v].discrete for v in np.flatnonzero(pairwise.widths)):
        return pairwise
    covariance = likeliest_covariance(data, control)
    return pairwise if covariance is None else standardise(covariance, pairwise.widths, pairwise.counts)


def _choose_rank(
    sample: Floats, weights: Floats, sample_size: float, control: Control
) -> tuple[Decomposition | None, float]:
    size, price = len(sample), refitted_price(_EBIC_GAMMA, len(sample), sample_size)
    # An edge pays its way when n ρ² exceeds its cost.
    threshold = math.sqrt(-math.expm1(-extended_bic(0, 1, sample_size, price) / sample_size))
    best, least, best_rank = None, math.inf, 0
    for rank in range(size // 3 + 1):
        control.checkpoint("hidden factors", rank, 0)
        if rank > best_rank + _PATIENCE:
            break
        found = _fit_rank(sample, weights, rank, threshold, control)
        if found is None:
            continue
        edges, factors = (np.count_nonzero(found.sparse) - size) / 2, found.factors.shape[1]
        loadings = factors * size - factors * (factors - 1) / 2
        ebic = extended_bic(sample_size * found.loss, edges, sample_size, price)
        ebic = extended_bic(ebic, loadings, sample_size, 0)
        if ebic < least:
            best, least, best_rank = found, ebic, rank
    return best, least


def _fit_rank(
    sample: Floats, weights: Floats, rank: int, threshold: float, control: Control
) -> Decomposition | None:
    """Lift the penalty from the partial correlations that pass the threshold, and drop the rest.

    Under fixed penalties, what shrinkage takes from true edges returns as false factors, and what it takes
    from true factors as false edges, however many rows there are.
    """
    current = np.ones_like(sample) * weights
    solver = SparseMinusLowRank(sample, current, rank, control)
    rank_penalty = _LIFTED * threshold * math.sqrt(len(sample))
    kept = np.zeros(sample.shape, bool)
    for done in range(_ROUNDS + 1):
        found = solver.solve(threshold, rank_penalty, _ROUGH)
        if found is None:
            return None
        units = np.sqrt(np.outer(found.sparse.diagonal(), found.sparse.diagonal()))
        partial = np.abs(found.sparse) / units
        before, kept = kept, (partial > threshold * weights) | (~kept & (partial > 0) & (done < _ROUNDS))
        if done and np.array_equal(before, kept):
            break
        current[:] = weights / units * np.where(kept, _LIFTED, 1)
    current[~kept] = np.inf
    return solver.solve(threshold, rank_penalty)
