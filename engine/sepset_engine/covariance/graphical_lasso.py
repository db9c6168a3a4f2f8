"""The graphical lasso: minimise tr(SK) − log det K + Σ penalty |K| off the diagonal."""

from dataclasses import dataclass

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.control import Control
from sepset_engine.covariance.lasso_kernels import duality_gap, sweep_columns, symmetric_precision
from sepset_engine.errors import InvalidInputError

_TOLERANCE = 1e-4
_GAP_PER_STATISTIC = 1e-5
_MOST_SWEEPS = 10_000
_COLUMNS_PER_CALL = 128


@dataclass(frozen=True, eq=False)
class Solution:
    """`gap` bounds how far the objective at `precision` is above its minimum."""

    precision: Floats
    gap: float


def lasso_scratch(size: int) -> tuple[Floats, Ints, Floats, Floats, Floats]:
    """The last five arguments of `lasso`. Only the pages that an active set reaches are ever touched."""
    return (
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size**2),
        np.empty((4, size)),
        np.empty((size, size)),
    )


class GraphicalLasso:
    """Each solve starts from the last. Penalties are a level times `weights`, which may be a single row."""

    def __init__(self, sample: Floats, weights: Floats, control: Control) -> None:
        self.sample, self._weights, self._control = sample, weights, control
        size = len(sample)
        self.covariance = sample.copy()
        self.covariance.flat[:: size + 1] += 1e-3
        self._slopes, self._residuals = np.zeros((size, size)), np.full(size, 0.01)
        self._scratch = lasso_scratch(size)

    def sweep(self, level: float, tolerance: float) -> float:
        """Update every column once, and return the largest change in the covariance."""
        size, change = len(self.sample), 0.0
        state = self.covariance, self._slopes, self._residuals, *self._scratch
        for first in range(0, size, _COLUMNS_PER_CALL):
            self._control.checkpoint("graphical lasso", 0, 0)
            last = min(first + _COLUMNS_PER_CALL, size)
            moved = sweep_columns(first, last, self.sample, self._weights, level, tolerance, *state)
            change = max(change, moved)
        return change

    def precision(self) -> Floats:
        precision = np.empty_like(self.sample)
        symmetric_precision(self._slopes, self._residuals, precision)
        return precision

    def solve(self, level: float) -> Solution:
        tolerance, change = _TOLERANCE, min(level, 0.3) / 3
        for _ in range(_MOST_SWEEPS):
            # Lassos need be no more exact than the covariance they are given.
            accuracy = max(change, tolerance) * min(0.1, 3 * float(self._residuals.min(initial=1)))
            change = self.sweep(level, accuracy)
            if change < tolerance:
                precision, (product, *_, feasible) = self.precision(), self._scratch
                gap = duality_gap(
                    self.sample, self._weights, level, self.covariance, precision, feasible, product
                )
                if gap <= _GAP_PER_STATISTIC * len(precision):
                    return Solution(precision, gap)
                tolerance /= 3
        raise InvalidInputError(
            "The graphical lasso did not converge: the correlations are too near singular for so small a "
            "penalty. Raise the penalty, or leave out columns that nearly copy others."
        )


def solve_by_components(sample: Floats, weights: Floats, level: float, control: Control) -> Solution:
    """The solution splits along the components of |S| > penalty (Mazumder and Hastie, 2012)."""
    linked = (sample > level * weights) | (sample < -level * weights)
    np.fill_diagonal(linked, False)
    waiting = linked.any(axis=1)
    precision, gap = np.eye(len(sample)), 0.0
    while waiting.any():
        before, frontier = waiting.copy(), np.argmax(waiting, keepdims=True)
        while len(frontier):
            waiting[frontier] = False
            frontier = np.flatnonzero(linked[frontier].any(axis=0) & waiting)
        members = np.flatnonzero(before & ~waiting)
        if len(members) > 0.9 * len(sample):
            return GraphicalLasso(sample, weights, control).solve(level)
        block = np.ix_(members, members)
        own = weights[block] if len(weights) > 1 else weights.take(members, axis=1)
        solution = GraphicalLasso(sample[block], own, control).solve(level)
        precision[block] = solution.precision
        gap += solution.gap
    return Solution(precision, gap)
