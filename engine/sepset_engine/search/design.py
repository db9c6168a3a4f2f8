"""Builds the regression of a node on its terms. A term is a row (j, -1) for column j, or (j, k) for a product."""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.search.regression import inner_kernel
from sepset_engine.search.sample import Sample


@inner_kernel
def group_rows(sample: Sample, node: int, terms: Ints, needed: Bools) -> tuple[Ints, Floats]:
    """One row for each joint state of the terms, and the counts of the node's classes in it.

    Only rows that have the node and the `needed` terms count. Where states seldom repeat, each row is a
    group of its own.
    """
    codes, states, weights = sample.codes, sample.states, sample.weights
    size, classes = len(weights), sample.classes[node]
    cells = np.int64(classes)
    for t in range(len(terms)):
        j = terms[t, 0]
        if terms[t, 1] < 0 and cells <= 2 * size:
            cells *= states[j] + sample.incomplete[j] if states[j] > 1 else 4 * size
    grouped = classes > 1 and cells <= 2 * size
    keys, last = np.empty(size, np.int32), classes - 1
    for r in range(size):
        keys[r] = min(codes[node, r], last)
    stride = classes
    for t in range(len(terms) if grouped else 0):
        j = terms[t, 0]
        if terms[t, 1] < 0:
            for r in range(size):
                keys[r] += np.int32(stride) * np.int32(codes[j, r])
            stride *= states[j] + sample.incomplete[j]
    unused = cells if grouped else classes
    for t in range(-1, len(terms)):
        j = node if t < 0 else terms[t, 0]
        if sample.incomplete[j] and (t < 0 or needed[t]):
            missing = states[j]
            for r in range(size):
                keys[r] = unused if codes[j, r] == missing else keys[r]

    rows, groups = np.empty(size, np.int64), 0
    if not grouped:
        for r in range(size):
            rows[groups] = r
            groups += keys[r] != unused
        counts = np.zeros((classes, groups))
        for g in range(groups):
            r = np.uint64(rows[g])
            counts[np.uint64(keys[r]), g] = weights[r]
        return rows, counts
    totals = np.zeros(cells + 1)
    for r in range(size):
        totals[np.uint64(keys[r])] += weights[r]
    waiting = np.zeros(cells + 1)
    for cell in range(0, cells, classes):
        total = 0.0
        for k in range(classes):
            total += totals[cell + k]
        groups += total > 0
        for k in range(classes):
            waiting[cell + k] = cell + 1
    counts, g = np.zeros((classes, groups)), 0
    for r in range(size):
        cell = np.int64(waiting[np.uint64(keys[r])]) - 1
        if cell >= 0:
            for k in range(classes):
                counts[k, g] = totals[cell + k]
                waiting[cell + k] = 0.0
            rows[g] = r
            g += 1
            if g == groups:
                break
    return rows, counts


@inner_kernel
def fill_design(sample: Sample, terms: Ints, rows: Ints, mass: Floats, x: Floats, absent: Floats) -> None:
    """Writes the terms' features to the first rows of `x`, and the weight of their missing cells to `absent`."""
    features, offsets, codes = sample.features, sample.offsets, sample.codes
    row = 0
    for t in range(len(terms)):
        j, k = terms[t, 0], terms[t, 1]
        partner = j if k < 0 else k
        for f in range(offsets[j], offsets[j + 1]):
            source = features[f]
            for h in range(1 if k < 0 else offsets[k + 1] - offsets[k]):
                for g in range(len(mass)):
                    x[row, g] = source[np.uint64(rows[g])]
                if k >= 0:
                    factor = features[offsets[k] + h]
                    for g in range(len(mass)):
                        x[row, g] *= factor[np.uint64(rows[g])]
                row += 1
        total = 0.0
        if sample.incomplete[j] or sample.incomplete[partner]:
            first, second = sample.states[j], sample.states[partner]
            for g in range(len(mass)):
                r = np.uint64(rows[g])
                total += mass[g] * ((codes[j, r] == first) | (codes[partner, r] == second))
        absent[t] = total
