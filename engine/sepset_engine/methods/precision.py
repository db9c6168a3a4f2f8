"""Reads a graph off a precision matrix."""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.covariance.correlation import Correlation
from sepset_engine.covariance.pattern import Pattern
from sepset_engine.structure import Constraints, Structure


def partial_correlation(precision: Floats, first: Ints, second: Ints) -> float:
    """Between two groups of statistics: signed if both are single, else the largest canonical one."""
    cross = precision[np.ix_(first, second)]
    for group in (first, second):
        cross = np.linalg.solve(np.linalg.cholesky(precision[np.ix_(group, group)]), cross).T
    return float(-cross[0, 0] if cross.size == 1 else np.linalg.svd(cross, compute_uv=False).max(initial=0))


def signed_edges(widths: Ints, edges: Ints) -> Bools:
    return np.asarray((widths[edges] == 1).all(axis=1))


def structure_of(
    precision: Floats,
    correlation: Correlation,
    constraints: Constraints,
    notes: tuple[str, ...],
    measures: dict[str, float],
) -> Structure:
    """`precision` is on the scale of `correlation`; the structure's Γ is in the data's units."""
    widths, offsets, count = correlation.widths, correlation.offsets, len(correlation.widths)
    a, b = (
        correlation.owners[side] for side in np.divmod(np.flatnonzero(precision != 0), len(precision) or 1)
    )
    keys = np.union1d((a * count + b)[a < b], constraints.required @ np.array([count, 1]))
    edges = np.column_stack(np.divmod(keys, count))

    signed, weights = signed_edges(widths, edges), np.zeros(len(edges))
    a, b = offsets[edges[signed]].T
    weights[signed] = -precision[a, b] / np.sqrt(precision[a, a] * precision[b, b])
    for edge in np.flatnonzero(~signed):
        weights[edge] = partial_correlation(precision, *(np.arange(*offsets[v : v + 2]) for v in edges[edge]))

    pattern = Pattern.of(widths, edges)
    gamma = pattern.to_blocks(correlation.in_units(precision)[pattern.entries])
    return Structure(edges, weights, signed, np.full(len(edges), np.nan), (), notes, measures, gamma)
