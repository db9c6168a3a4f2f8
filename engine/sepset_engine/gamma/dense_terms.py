"""Γ as a sum of dense matrices, each over some of its sets."""

from collections.abc import Iterable

import numpy as np

from sepset_engine.arrays import Floats, Ints, Ragged, offsets_of
from sepset_engine.blocks import BlockBatch, BlockMatrix
from sepset_engine.gamma.subsets import products_over

# For each entry of a dense term: it, its inverse, the indices that sort it into blocks, and its message.
BYTES_PER_DENSE_ENTRY = 72
# Past this variance inflation, fewer than four digits of an inverse are left.
_MOST_INFLATION = 1e12


def invert(covariances: Floats, most_inflation: float = _MOST_INFLATION) -> Floats | None:
    """The inverses of a stack of matrices, or None unless all are safely positive definite."""
    variances = covariances.diagonal(axis1=1, axis2=2)
    if not (variances > 0).all():
        return None
    scales = np.sqrt(variances)
    units = scales[:, :, None] * scales[:, None, :]
    correlations = covariances / units
    try:
        np.linalg.cholesky(correlations)
        inverses = np.linalg.inv(correlations)
    except np.linalg.LinAlgError:
        return None
    if not (np.abs(inverses) < most_inflation).all():
        return None
    return np.asarray((inverses + inverses.mT) / (2 * units))


def sum_of_terms(widths: Ints, sets: Ragged, terms: Iterable[tuple[Ints, Floats]]) -> BlockMatrix:
    """Each term is a stack of matrices, with a row of ascending statistics for each."""
    sizes = products_over(sets, widths)
    owners = np.repeat(np.arange(len(sets)), sizes)
    within = np.arange(len(owners)) - offsets_of(sizes)[owners]
    keys, places, values = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0)]
    for statistics, matrices in terms:
        rows, columns = statistics[:, :, None], statistics[:, None, :]
        kept = owners[rows] <= owners[columns]
        keys.append((owners[rows] * len(sets) + owners[columns])[kept])
        places.append((within[rows] * sizes[owners[columns]] + within[columns])[kept])
        values.append(matrices[kept])
    pairs, blocks = np.unique(np.concatenate(keys), return_inverse=True)
    rows, columns = np.divmod(pairs, len(sets))
    starts = offsets_of(sizes[rows] * sizes[columns])
    sums = np.bincount(starts[blocks] + np.concatenate(places), np.concatenate(values)).astype(np.float64)
    return BlockMatrix(widths, sets, [BlockBatch(rows, columns, sums)])
