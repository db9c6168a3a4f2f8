"""The graphical lasso: minimise tr(SK) − log det K + Σ penalty |K| off the diagonal."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.control import Control
from sepset_engine.covariance.lasso_kernels import duality_gap, sweep_columns, symmetric_precision
from sepset_engine.errors import InvalidInputError

_TOLERANCE = 2e-5
_GAP_PER_STATISTIC = 1e-5
_MOST_SWEEPS = 10_000
_COLUMNS_PER_CALL = 128
_LEAST_BATCH = 24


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
        self._level = 0.0

    def sweep(self, level: float, error: float) -> float:
        """Update every column of a covariance that is off by about `error`. Returns the largest change."""
        # Lassos need be little more exact than the covariance they are given.
        tolerance = error * min(0.03, float((self._residuals / self.covariance.diagonal()).min(initial=1)))
        size, change = len(self.sample), 0.0
        state = self.covariance, self._slopes, self._residuals, *self._scratch
        for first in range(0, size, _COLUMNS_PER_CALL):
            self._control.checkpoint("graphical lasso", 0, 0)
            last = min(first + _COLUMNS_PER_CALL, size)
            moved = sweep_columns(first, last, self.sample, self._weights, level, tolerance, *state)
            change = max(change, moved)
        return change

    def precision(self) -> Floats:
        precision = np.zeros(self.sample.shape)
        symmetric_precision(self._slopes, self._residuals, self._scratch[1], precision)
        return precision

    def solve(self, level: float) -> Solution:
        if level < self._level:
            # Between two semidefinite matrices lies a definite start that is feasible at the new level.
            self.covariance += (1 - level / self._level) * (self.sample - self.covariance)
        tolerance, change = _TOLERANCE, min(abs(level - self._level), 0.3) / 3
        self._level = level
        for _ in range(_MOST_SWEEPS):
            change = self.sweep(level, max(change, tolerance))
            if change < tolerance:
                precision, (product, active, *_, feasible) = self.precision(), self._scratch
                gap = duality_gap(
                    self.sample, self._weights, level, self.covariance, precision, feasible, product, active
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
    precision, gap = np.eye(len(sample)), 0.0
    for members in _batches(linked):
        if len(members) > 0.9 * len(sample):
            return GraphicalLasso(sample, weights, control).solve(level)
        block = np.ix_(members, members)
        own = weights[block] if len(weights) > 1 else weights.take(members, axis=1)
        solution = GraphicalLasso(sample[block], own, control).solve(level)
        precision[block] = solution.precision
        gap += solution.gap
    return Solution(precision, gap)


def _batches(linked: Bools) -> Iterator[Ints]:
    """The components that have an edge. Small ones go together, since each solve has an overhead."""
    waiting = np.asarray(linked.any(axis=1))
    before = waiting.copy()
    while waiting.any():
        frontier = np.argmax(waiting, keepdims=True)
        while len(frontier):
            waiting[frontier] = False
            (frontier,) = (linked[frontier].any(axis=0) & waiting).nonzero()
        (members,) = (before & ~waiting).nonzero()
        if len(members) >= _LEAST_BATCH or not waiting.any():
            yield members
            before = waiting.copy()
