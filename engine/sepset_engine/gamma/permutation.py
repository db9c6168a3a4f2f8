"""An exact test of a graph over discrete variables, for tables of any width and sparseness.

Under the graph, a variable's values are exchangeable among the rows in which its neighbours are alike, and
shuffling them there keeps every clique's counts. One sweep of shuffles leads from the table to a hub, and
sweeps in the reverse order lead from the hub to copies. The table and its copies are then exchangeable
(Besag and Clifford, 1989), so its rank among them is a p-value, whatever is measured and however slowly
the shuffles mix. Nothing has to be fitted. A row is left alone wherever a missing cell is involved.
"""

from dataclasses import replace

import numpy as np

from sepset_engine.arrays import Codes, Floats, Ints, offsets_of
from sepset_engine.control import Control
from sepset_engine.fitting.samples import Samples
from sepset_engine.gamma import permutation_kernels as kernels
from sepset_engine.gamma.verdict import (
    NOT_TESTED,
    PAIRS_REPORTED,
    Contradiction,
    Verdict,
    largest,
    unjoined_pairs,
)
from sepset_engine.graph import Graph
from sepset_engine.triangulation.moral import neighbours_of

_FEWEST_COPIES = 99
# Only a p-value below this is worth more copies. Stopping above it leaves the test exact.
_OF_INTEREST = 0.2
_MORE_COPIES = (199, 499, 999)
# Effort is counted in steps of about a nanosecond, so that results can be reproduced.
_BUDGET = 3e9
_FEWEST_ROWS = 5000
_LEAST_MOBILE = 0.25


def permutation_test(samples: Samples, graph: Graph, seed: int, insist: bool, control: Control) -> Verdict:
    """Unless told to `insist`, a test that would be slow takes a random part of the rows, or is left out."""
    if (samples.weights % 1).any():
        return Verdict(notes=("The table is sparse and its weights are not counts, so there is no p-value.",))
    counts, total = samples.state_counts, int(samples.weights.sum())
    indicators = np.where(counts > 2, counts, counts - 1)
    width = float(indicators.sum())
    per_row = 20 * len(counts) + 8 * len(graph.edges) + 4 * width + width**2 / 20
    rows = total if insist else min(total, max(_FEWEST_ROWS, int(_BUDGET / _FEWEST_COPIES / per_row)))
    per_copy = rows * per_row + 20 * width**2
    if not insist and per_copy * _FEWEST_COPIES > 2 * _BUDGET:
        return Verdict(notes=(NOT_TESTED,))
    size = rows * (16 * len(counts) + 8 * (width + counts.max() + 8)) + 8 * width**2
    control.require_memory(size, f"The permutation test on {rows:,} rows")

    random = np.random.default_rng(seed)
    chosen = np.arange(total) if rows == total else random.choice(total, rows, replace=False)
    codes = samples.codes.take(np.searchsorted(np.cumsum(samples.weights), chosen, "right"), axis=1)
    shuffler = _Shuffler(counts, indicators, graph, rows, random, control)
    copies = max((count for count in _MORE_COPIES if count * per_copy < _BUDGET), default=_MORE_COPIES[0])
    verdict = _test(shuffler, codes, copies, control)
    if rows < total:
        note = f"The test took a random {rows:,} of the {total:,} rows. With `test` it takes them all."
        return replace(verdict, notes=(*verdict.notes, note))
    return verdict


class _Shuffler:
    def __init__(
        self,
        state_counts: Ints,
        indicators: Ints,
        graph: Graph,
        rows: int,
        random: np.random.Generator,
        control: Control,
    ) -> None:
        self.pairs = unjoined_pairs(graph, np.flatnonzero(state_counts > 1), control)
        self.freedoms = np.prod(state_counts[self.pairs] - 1, axis=1, dtype=np.float64)
        self.variables = np.arange(len(state_counts))
        self._random, self._first = random, offsets_of(indicators)
        neighbours = neighbours_of(graph.edges, len(state_counts))
        labels, members, free = np.empty((3, rows), np.int64)
        slots = np.empty(rows * state_counts.max(), np.int64)
        self._strata = kernels.Strata(
            state_counts, neighbours.offsets, neighbours.values, labels, members, free, slots
        )
        self._moments = np.empty((2, self._first[-1], rows), np.float32)

    def shuffled(self, codes: Codes, order: Ints) -> Codes:
        copy = codes.copy()
        kernels.shuffle_columns(self._strata, copy, order, self._random.random(codes.shape))
        return copy

    @property
    def mobile_share(self) -> float:
        """Of the table last measured: the share of indicators that a shuffle could change."""
        return float(np.mean(self._moments[1] > 0))

    def measure(self, codes: Codes) -> tuple[tuple[float, float, float], Floats, Floats]:
        """Three measures of misfit, and each pair's statistic and normal deviate.

        The worst pair sees one missing edge, the sum over pairs many weak ones, and the deviance an
        interaction that no pair shows.
        """
        residuals, variances = self._moments
        kernels.fill_residuals(self._strata, codes, self._first, residuals, variances)
        statistics, deviates = np.empty((2, len(self.pairs)))
        sums = residuals @ residuals.T, variances @ variances.T
        kernels.score_pairs(self._first, self.pairs, self.freedoms, *sums, statistics, deviates)
        fit = kernels.saturated_fit(self._strata, codes, self.variables)
        return (deviates.max(), statistics.sum(), fit), statistics, deviates


def _test(shuffler: _Shuffler, codes: Codes, copies: int, control: Control) -> Verdict:
    own, statistics, deviates = shuffler.measure(codes)
    notes = []
    if (mobile := shuffler.mobile_share) < _LEAST_MOBILE:
        notes.append(
            f"The test has little power: it can shuffle only {mobile:.0%} of the table, as few rows agree on "
            "a variable's neighbours yet differ in the variable."
        )
    hub, backward = shuffler.shuffled(codes, shuffler.variables), shuffler.variables[::-1].copy()
    measures = [own]
    for done in range(1, copies + 1):
        control.checkpoint("permutation test", done, copies)
        measures.append(shuffler.measure(shuffler.shuffled(hub, backward))[0])
        if done == _FEWEST_COPIES and _overall(np.array(measures)) > _OF_INTEREST:
            break
    table = np.array(measures)
    contradictions = tuple(
        Contradiction(
            int(shuffler.pairs[pair, 0]),
            int(shuffler.pairs[pair, 1]),
            float(statistics[pair]),
            float(shuffler.freedoms[pair]),
            _share_reaching(table[:, 0], deviates[pair]),
        )
        for pair in largest(deviates, PAIRS_REPORTED)
    )
    p_value = _overall(table)
    if p_value < 1.5 / len(table):
        notes.append(f"The p-value is the least that {len(table) - 1} permutations can give.")
    return Verdict(None, None, p_value, "permutation", contradictions, tuple(notes))


def _overall(measures: Floats) -> float:
    """The rank of the first row, by the most extreme of its measures. Rounding must not count as spread."""
    extremes = ((measures - measures.mean(axis=0)) / (measures.std(axis=0) + 1e-3)).max(axis=1)
    return _share_reaching(extremes, extremes[0])


def _share_reaching(values: Floats, level: float) -> float:
    return float(np.mean(values >= level - 1e-6))
