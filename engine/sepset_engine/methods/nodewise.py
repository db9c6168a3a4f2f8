"""Loh and Wainwright's nodewise lasso: each column on its candidate neighbours and their products."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.control import Control
from sepset_engine.covariance.correlation import Correlation
from sepset_engine.covariance.graphical_lasso import lasso_scratch
from sepset_engine.covariance.lasso_kernels import lasso
from sepset_engine.covariance.repair import is_semidefinite, raise_eigenvalues, repair
from sepset_engine.covariance.statistics import Statistics, column_correlation
from sepset_engine.errors import InvalidInputError
from sepset_engine.methods.penalties import (
    extended_bic,
    penalty_weights,
    refitted_price,
    require_non_negative,
)
from sepset_engine.methods.precision import partial_correlation, signed_edges
from sepset_engine.structure import Constraints, Covariance, Structure
from sepset_engine.table import Table

_PATH = np.geomspace(1, 0.01, 30)
_PATIENCE = 10
_TOLERANCE = 1e-6
_MOST_PRODUCTS = 100
_RIDGE = 1e-6


def nodewise(
    data: Table | Covariance,
    control: Control,
    constraints: Constraints,
    *,
    penalty: float | None = None,
    ebic_gamma: float = 0.5,
    corruption: float = 0.0,
    max_degree: int = 3,
) -> Structure:
    """A lasso on all columns screens candidates; a second adds products of up to `max_degree` discrete ones.

    An edge is kept if both its ends choose it. Without a penalty, each lasso's is chosen by EBIC.
    """
    require_non_negative(penalty=penalty, ebic_gamma=ebic_gamma, corruption=corruption)
    if max_degree < 1:
        raise InvalidInputError(f"max_degree must be at least 1, not {max_degree}.")
    repaired = repair(column_correlation(data, control, corruption), data.names, definite=penalty == 0)
    correlation, count = repaired.correlation, len(data.names)
    weights = penalty_weights(correlation, constraints, correlation.caution if penalty is None else None)
    rule = _Rule(penalty, refitted_price(ebic_gamma, len(correlation.matrix), correlation.sample_size))
    discrete = (
        np.array([c.discrete for c in data.columns]) if isinstance(data, Table) else np.zeros(count, bool)
    )
    statistics = Statistics(data, corruption) if isinstance(data, Table) and discrete.any() else None
    required = np.zeros((count, count), bool)
    required[*constraints.required.T] = required[*constraints.required.T[::-1]] = True

    chosen, local_change = np.zeros((count, count), bool), 0.0
    for node in np.flatnonzero(correlation.widths).tolist():
        control.checkpoint("neighbourhoods", node, count)
        candidates = rule.select(correlation, node, weights)
        products = _products(candidates[discrete[candidates]], correlation, max_degree)
        if statistics and products:
            sets = [(node,), *((v,) for v in candidates.tolist()), *products]
            local = statistics.correlation(sets, control)
            if not is_semidefinite(local.matrix):
                raised, _ = raise_eigenvalues(local.matrix)
                local_change = max(local_change, float(np.abs(raised - local.matrix).max()))
                local.matrix[:] = raised
            free = np.isin(local.owners, 1 + np.flatnonzero(required[node, candidates]))
            kept = rule.select(local, 0, np.where(free, 0.0, 1.0)[None])
            candidates = np.array([v for group in kept for v in sets[group]], np.int64)
        chosen[node, candidates] = True

    adjacent = (chosen & chosen.T) | required
    edges = np.argwhere(np.triu(adjacent, 1))
    notes, measures = repaired.notes, repaired.measures | ({} if penalty is None else {"penalty": penalty})
    if local_change:
        measures["repair"] = max(repaired.change, local_change)
        notes += (
            "Correlations among products of neighbours were not positive definite. "
            f"Their repair moved none by more than {local_change:.2g}.",
        )
    partial, signed = _partial_correlations(correlation, adjacent), signed_edges(correlation.widths, edges)
    strengths = (partial + partial.T)[*edges.T] / 2
    return Structure(edges, strengths, signed, np.full(len(edges), np.nan), (), notes, measures)


def _products(candidates: Ints, correlation: Correlation, max_degree: int) -> list[tuple[int, ...]]:
    """Subsets of the candidates, small and strong ones first, as far as the rows can support them."""
    room = min(_MOST_PRODUCTS, correlation.sample_size / 10)
    found: list[tuple[int, ...]] = []
    for size in range(2, min(max_degree, len(candidates)) + 1):
        for last in range(size - 1, len(candidates)):
            for others in combinations(candidates[:last].tolist(), size - 1):
                members = (*others, int(candidates[last]))
                room -= correlation.widths[list(members)].prod()
                if room < 0:
                    return found
                found.append(members)
    return found


def _partial_correlations(correlation: Correlation, adjacent: Bools) -> Floats:
    """Row s has those of s with each neighbour, given its other neighbours."""
    partial = np.zeros(adjacent.shape)
    for node in np.flatnonzero(adjacent.any(axis=1)):
        neighbours = np.flatnonzero(adjacent[node])
        family = correlation.statistics_of(np.append(neighbours, node))
        precision, owners = _inverse(correlation.matrix, family), correlation.owners[family]
        own = np.flatnonzero(owners == node)
        for other in neighbours:
            partial[node, other] = partial_correlation(precision, own, np.flatnonzero(owners == other))
    return partial


def _inverse(matrix: Floats, members: Ints) -> Floats:
    block = matrix[members[:, None], members] + _RIDGE * np.eye(len(members))
    return np.asarray(np.linalg.inv(block), np.float64)


@dataclass(frozen=True)
class _Rule:
    """How one group of statistics chooses others: by the lasso at `penalty`, or else by EBIC."""

    penalty: float | None
    price: float

    def select(self, correlation: Correlation, group: int, weights: Floats) -> Ints:
        """The other groups that any of this one's statistics chooses, strongest first."""
        matrix, owners = correlation.matrix, correlation.owners
        rows = correlation.sample_size
        if correlation.counts.ndim:
            rows = max(float(correlation.counts[group, correlation.widths > 0].mean()), 2.0)
        strength = np.zeros(len(correlation.widths))
        for response in np.flatnonzero(owners == group).tolist():
            others = np.where(owners == group, np.inf, weights[response % len(weights)])
            slopes = self._regress(matrix, response, others, rows)
            np.maximum.at(strength, owners, np.abs(slopes))
        return np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]

    def _regress(self, matrix: Floats, response: int, weights: Floats, rows: float) -> Floats:
        target, slopes, scratch = matrix[response], np.zeros(len(matrix)), lasso_scratch(len(matrix))
        if self.penalty is not None:
            # A level of zero would lose the forbidden edges' infinite weights.
            level = max(float(self.penalty), 1e-300)
            if not lasso(matrix, target, weights, level, response, _TOLERANCE, slopes, *scratch):
                raise InvalidInputError("The lasso did not converge at so small a penalty. Raise it.")
            return slopes

        def ebic(support: Ints) -> float:
            """Of least squares on the support: the lasso's own shrinkage would favour larger ones."""
            residual = 1 - target[support] @ _inverse(matrix, support) @ target[support]
            return extended_bic(rows * math.log(max(residual, 100 * _RIDGE)), len(support), rows, self.price)

        penalised = weights > 0
        top = np.max(np.abs(target[penalised]) / weights[penalised], initial=1e-6)
        best, least, size = np.empty(0, np.int64), math.inf, -1
        for level in (top * _PATH).tolist():
            if not lasso(matrix, target, weights, level, response, _TOLERANCE, slopes, *scratch):
                continue
            support = np.flatnonzero(slopes)
            if size >= 0 and len(support) > min(2 * len(best) + _PATIENCE, rows / 2):
                break
            if len(support) != size and (score := ebic(support)) < least:
                best, least = support, score
            size = len(support)

        # The paper's thresholding step: a false neighbour can enter the path before a true one.
        while penalised[best].any():
            inverse = _inverse(matrix, best)
            loss = np.where(penalised[best], (inverse @ target[best]) ** 2 / inverse.diagonal(), np.inf)
            smaller = np.delete(best, np.argmin(loss))
            if (score := ebic(smaller)) > least:
                break
            best, least = smaller, score
        slopes[:] = 0
        slopes[best] = _inverse(matrix, best) @ target[best]
        return slopes
