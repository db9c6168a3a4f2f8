"""How well a graph fits continuous columns, taken to be Gaussian."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import betainc, digamma, gammaincc, polygamma

from sepset_engine.arrays import Floats, Ints, Ragged
from sepset_engine.control import Control
from sepset_engine.covariance.gaussian_fit import GaussianFit
from sepset_engine.gamma.request import Request
from sepset_engine.gamma.verdict import (
    NOT_TESTED,
    Contradiction,
    Verdict,
    blanket_of,
    largest,
    strongest,
    unjoined_pairs,
)
from sepset_engine.graph import Graph
from sepset_engine.structure import Covariance
from sepset_engine.table import Table
from sepset_engine.triangulation.moral import neighbours_of

_PAIRS_TESTED = 100
# In multiplications. Past it, the pairs wait to be asked for.
_BUDGET = 5e10
# With missing cells the deviance's small-sample distribution is unknown, so it needs this many complete
# rows for each column.
_ROWS_PER_COLUMN = 20
_SINGULAR = 1e-10


def judge_gaussian(data: Table | Covariance, fit: GaussianFit, request: Request, control: Control) -> Verdict:
    verdict = Verdict(fit.deviance, fit.degrees_of_freedom)
    if math.isnan(fit.deviance) or fit.selection.shrinkage:
        verdict = Verdict(notes=("There is no deviance: the sample covariance is singular, or nearly so.",))
    if not (request.wants_p_value and fit.degrees_of_freedom):
        return verdict

    pattern = fit.selection.covariance.pattern
    varying = np.flatnonzero(pattern.widths)
    rows, columns = pattern.entries
    graph = Graph(tuple(data.names[v] for v in varying), np.column_stack([rows, columns])[rows != columns])
    neighbours, count = neighbours_of(graph.edges, len(varying)), len(varying)
    sample = _Sample(data, varying, fit.means)
    if verdict.deviance is not None and (sample.complete or sample.complete_size >= _ROWS_PER_COLUMN * count):
        p_value = _deviance_p_value(verdict.deviance, sample.size, graph.edges, neighbours)
        verdict = replace(verdict, p_value=p_value, method="deviance")
    if count**2 * (1000 + sample.rows) > _BUDGET and not request.insists_on_test:
        return replace(verdict, notes=(*verdict.notes, NOT_TESTED))

    pairs = unjoined_pairs(graph, np.arange(count), control)
    # K S K is the covariance of the variables' residuals given their neighbours.
    precision = pattern.to_sparse(fit.selection.values)
    scales = np.sqrt(precision.diagonal())
    residuals = precision @ (precision @ sample.covariance).T / np.outer(scales, scales)
    tests = []
    for pair in pairs[largest(np.abs(residuals[pairs[:, 0], pairs[:, 1]]), _PAIRS_TESTED)]:
        control.checkpoint("testing pairs", 0, 0)
        if test := _partial_correlation_test(*sample.on(np.append(pair, blanket_of(pair, neighbours)))):
            tests.append((varying[pair], test[0], 1.0, test[1]))
    return _with_pairs(verdict, strongest(tests, len(pairs)))


def _with_pairs(verdict: Verdict, contradictions: tuple[Contradiction, ...]) -> Verdict:
    if verdict.p_value is None and contradictions:
        verdict = replace(verdict, p_value=contradictions[0].p_value, method="pairs")
    return replace(verdict, contradictions=contradictions)


class _Sample:
    """The columns that vary, less their means."""

    def __init__(self, data: Table | Covariance, varying: Ints, means: Floats) -> None:
        self._data, self._varying, self.size = data, varying, data.sample_size
        self.rows, self.complete, self.complete_size = 0, True, self.size
        if isinstance(data, Table):
            self._cells = np.array([data.columns[v].values for v in varying]) - means[:, None]
            self._weights = np.ones(data.rows) if data.weights is None else data.weights
            whole = ~np.isnan(self._cells).any(axis=0)
            self.rows, self.complete, self.complete_size = data.rows, bool(whole.all()), self._weights @ whole

    @cached_property
    def covariance(self) -> Floats:
        """With the means in place of missing cells."""
        if isinstance(self._data, Covariance):
            return self._data.matrix[np.ix_(self._varying, self._varying)]
        filled = np.nan_to_num(self._cells) * np.sqrt(self._weights / self.size)
        return np.asarray(filled @ filled.T)

    def on(self, variables: Ints) -> tuple[Floats, float]:
        """The covariance of the rows that observe these variables, and their number."""
        if self.complete:
            return self.covariance[np.ix_(variables, variables)], self.size
        kept = ~np.isnan(self._cells[variables]).any(axis=0) & (self._weights > 0)
        if not kept.any():
            return np.eye(len(variables)), 0.0
        weights = self._weights[kept]
        return np.cov(self._cells[variables][:, kept], aweights=weights, bias=True), float(weights.sum())


def _partial_correlation_test(covariance: Floats, size: float) -> tuple[float, float] | None:
    """The exact test of the first two variables given the rest: a statistic on χ²'s scale, and a p-value."""
    freedom, scales = size - len(covariance), np.sqrt(covariance.diagonal())
    if freedom < 1 or not scales.all():
        return None
    matrix = covariance / np.outer(scales, scales)
    (a, shared), (_, b) = matrix[:2, :2] - matrix[:2, 2:] @ np.linalg.lstsq(matrix[2:, 2:], matrix[2:, :2])[0]
    if min(a, b) < _SINGULAR:
        return None
    unexplained = max(float(1 - shared**2 / (a * b)), _SINGULAR)
    return -(freedom - 0.5) * math.log(unexplained), float(betainc(freedom / 2, 0.5, unexplained))


def _deviance_p_value(deviance: float, size: float, edges: Ints, neighbours: Ragged) -> float | None:
    """From a gamma distribution with the deviance's mean and variance in a sample of this size.

    Adding an edge whose ends have c common neighbours gains −n log Beta((n − 2 − c) / 2, 1 / 2): exactly
    between chordal graphs, and nearly so otherwise (Eriksen, 1996). The deviance is the gain of building the
    complete graph less that of building this one. The plain χ² rejects far too often unless n is many times
    the number of columns.
    """
    count = len(neighbours)
    if size <= count:
        return None
    sets = [set(own.tolist()) for own in neighbours]
    common = np.array([sum(v < a for v in sets[a] & sets[b]) for a, b in edges.tolist()], np.int64)
    steps = np.arange(count - 1, 0, -1) - np.bincount(common, minlength=count - 1)
    shapes = (size - 2 - np.arange(count - 1)) / 2
    mean = size * steps @ (digamma(shapes + 0.5) - digamma(shapes))
    variance = size**2 * steps @ (polygamma(1, shapes) - polygamma(1, shapes + 0.5))
    return float(gammaincc(mean**2 / variance, deviance * mean / variance))
