"""Cheap scans that choose which edges and triples are worth a test."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.jit import kernel
from sepset_engine.search.sample import Singles, Words

LANES = 32  # bit matrices are padded to a multiple of this many columns, so that loops have no remainder


@kernel(fastmath=True)
def select_forward(
    correlation: Singles,
    offsets: Ints,
    sizes: Singles,
    noise: Floats,
    hurdles: Floats,
    tried: Bools,
    node: int,
    neighbours: Ints,
    chosen: Ints,
) -> int:
    """Forward selection in the linear regression of a node's features, starting from its neighbours.

    Fills `chosen`, and returns how many it holds. Column j is chosen when its score statistic, from
    `sizes[j]` rows, passes `hurdles[j]`. Its missing cells add `noise[j]` to the variance it explains.
    """
    total, first, width = len(correlation), offsets[node], offsets[node + 1] - offsets[node]
    covariance, variance, score = np.empty((width, total)), np.empty(total), np.empty(total)
    open_ = np.empty(len(tried), np.bool_)
    for j in range(len(tried)):
        open_[j] = not tried[j]
    for f in range(total):
        variance[f] = 1.0
    for s in range(width):
        for f in range(total):
            covariance[s, f] = correlation[first + s, f]
    basis, rank, found, blur = np.empty((16, total)), 0, 0, 0.0
    for step in range(len(neighbours) + len(chosen)):
        if step < len(neighbours):
            best = neighbours[step]
        else:
            for f in range(total):
                score[f] = 0.0
            for s in range(width):
                scale = 1 / (max(variance[first + s], 1e-6) * (1 - blur) + blur)
                for f in range(total):
                    score[f] += scale * covariance[s, f] ** 2 / (max(variance[f], 1e-4) * (1 - blur) + blur)
            best, highest = -1, 1.0
            for j in range(len(tried)):
                statistic = 0.0
                for f in range(offsets[j], offsets[j + 1]):
                    statistic += score[np.uint64(f)]
                if statistic * sizes[j] > highest * hurdles[j] and open_[j]:
                    best, highest = j, statistic * sizes[j] / hurdles[j]
            if best < 0:
                break
            chosen[found] = best
            found += 1
        open_[best] = False
        blur += (noise[best] - blur) / (step + 1)
        for pivot in range(offsets[best], offsets[best + 1]):
            # Pairwise correlations need not be positive definite: a feature with nothing left is passed over.
            if variance[pivot] < 1e-4 + blur / 4:
                continue
            if rank == len(basis):
                full, basis = basis, np.empty((2 * rank, total))
                for b in range(rank):
                    for f in range(total):
                        basis[b, f] = full[b, f]
            scale = 1 / np.sqrt(variance[pivot])
            for f in range(total):
                score[f] = correlation[pivot, f]
            for b in range(rank):
                loading = basis[b, pivot]
                for f in range(total):
                    score[f] -= loading * basis[b, f]
            for f in range(total):
                basis[rank, f] = score[f] * scale
                variance[f] -= (score[f] * scale) ** 2
            for s in range(width):
                loading = basis[rank, first + s]
                for f in range(total):
                    covariance[s, f] -= loading * basis[rank, f]
            rank += 1
    return found


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def count_with_pair(high: Words, a: int, b: int, start: int, counts: Words) -> None:
    """For each column from `start` on, the rows in which it, a and b are all high. Words come in fours."""
    lanes = np.uint64(high.shape[1])
    for c in range(np.uint64(start), lanes):
        counts[c] = 0
    for w in range(0, len(high), 4):
        w0, w1 = high[w, a] & high[w, b], high[w + 1, a] & high[w + 1, b]
        w2, w3 = high[w + 2, a] & high[w + 2, b], high[w + 3, a] & high[w + 3, b]
        for c in range(np.uint64(start), lanes):
            counts[c] += (
                _popcount(w0 & high[w, c])
                + _popcount(w1 & high[w + 1, c])
                + _popcount(w2 & high[w + 2, c])
                + _popcount(w3 & high[w + 3, c])
            )


@kernel(fastmath=True)
def scan_triples(
    high: Words,
    halves: Words,
    shares: Floats,
    covariance: Singles,
    size: float,
    pairs: Ints,
    later_only: bool,
    hurdle: float,
    thirds: Ints,
    statistics: Floats,
) -> None:
    """For each pair, the third column with the largest three-way interaction past the hurdle, if any.

    Columns are cut in two: `halves[j]` has the bits of the low rows and of the high ones, and `high` is
    the latter by word. The third cumulant is the quick test. It also fires on a chain of two edges, so
    Woolf's test of equal odds ratios has the last word.
    """
    counts, excess, cells = np.empty(high.shape[1], np.uint64), np.empty(len(shares)), np.empty(8)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        start = b + 1 if later_only else 0
        count_with_pair(high, a, b, start - start % LANES, counts)
        pa, pb = shares[a], shares[b]
        both, limit = covariance[a, b] + pa * pb, 0.7 * hurdle * pa * (1 - pa) * pb * (1 - pb) / size
        passed = 0
        for c in range(np.uint64(start), np.uint64(len(shares))):
            cumulant = counts[c] / size - pa * covariance[b, c] - pb * covariance[a, c] - shares[c] * both
            excess[c] = cumulant * cumulant - limit * shares[c] * (1 - shares[c])
            passed += excess[c] > 0
        for c in range(start, len(shares) if passed else 0):
            if excess[c] <= 0 or c == a or c == b:
                continue
            ratio, variance = 1.0, 0.0
            for cell in range(8):
                i, j, k = cell & 1, (cell >> 1) & 1, cell >> 2
                count = np.uint64(0)
                for w in range(len(high)):
                    count += _popcount(halves[a, i, w] & halves[b, j, w] & halves[c, k, w])
                cells[cell] = count + 0.5
                ratio *= cells[cell] if i ^ j ^ k else 1 / cells[cell]
                variance += 1 / cells[cell]
            statistic = np.log(ratio) ** 2 / variance
            if statistic > max(hurdle, statistics[pair]):
                thirds[pair], statistics[pair] = c, statistic
