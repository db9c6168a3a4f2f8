"""Rows grouped by the states of a variable's neighbours, and what is done within the groups."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset_engine.arrays import Codes, Floats, Ints
from sepset_engine.jit import kernel

Singles = NDArray[np.float32]


class Strata(NamedTuple):
    """A graph and room to work in. `labels`, `members` and `next_free` have an entry for each row.

    `slots` has one for each row and state.
    """

    state_counts: Ints
    neighbour_offsets: Ints
    neighbours: Ints
    labels: Ints
    members: Ints
    next_free: Ints
    slots: Ints


@kernel(_nrt=False)
def _renumber(strata: Strata, bound: int) -> int:
    labels, slots = strata.labels, strata.slots
    for label in range(bound):
        slots[label] = -1
    count = 0
    for row in range(len(labels)):
        if labels[row] >= 0:
            if slots[labels[row]] < 0:
                slots[labels[row]] = count
                count += 1
            labels[row] = slots[labels[row]]
    return count


@kernel(_nrt=False)
def _label(strata: Strata, codes: Codes, variables: Ints) -> int:
    """Label alike the rows that agree on the variables, and with -1 those that miss one. Gives a bound."""
    labels = strata.labels
    for row in range(len(labels)):
        labels[row] = 0
    bound = 1
    for variable in variables:
        states, column = strata.state_counts[variable], codes[variable]
        for row in range(len(labels)):
            labels[row] = labels[row] * states + column[row] if min(labels[row], column[row]) >= 0 else -1
        bound *= states
        if bound > len(labels):
            bound = _renumber(strata, bound)
    return bound


@kernel(_nrt=False)
def _stratify(strata: Strata, codes: Codes, variable: int) -> int:
    first, last = strata.neighbour_offsets[variable], strata.neighbour_offsets[variable + 1]
    bound = _label(strata, codes, strata.neighbours[first:last])
    for row in range(len(strata.labels)):
        if codes[variable, row] < 0:
            strata.labels[row] = -1
    return bound


@kernel(_nrt=False)
def shuffle_columns(strata: Strata, codes: Codes, variables: Ints, uniforms: Floats) -> None:
    """Shuffle each variable in turn among the rows in which its neighbours are alike."""
    labels, starts, free = strata.labels, strata.slots, strata.next_free
    for variable in variables:
        bound, column = _stratify(strata, codes, variable), codes[variable]
        for label in range(bound):
            free[label] = 0
        for label in labels:
            if label >= 0:
                free[label] += 1
        total = 0
        for label in range(bound):
            starts[label] = total
            total += free[label]
            free[label] = starts[label]
        for row in range(len(labels)):
            label = labels[row]
            if label >= 0:
                strata.members[free[label]] = row
                free[label] += 1
                place = starts[label] + int(uniforms[variable, row] * (free[label] - starts[label]))
                other = strata.members[place]
                column[row], column[other] = column[other], column[row]


@kernel(_nrt=False)
def saturated_fit(strata: Strata, codes: Codes, variables: Ints) -> float:
    """Σ n log n over the cells of the complete rows: all of the deviance that shuffling can change."""
    bound, counts = _label(strata, codes, variables), strata.next_free
    for label in range(bound):
        counts[label] = 0
    for label in strata.labels:
        if label >= 0:
            counts[label] += 1
    total = 0.0
    for label in range(bound):
        if counts[label] > 1:
            total += counts[label] * math.log(counts[label])
    return total


@kernel(_nrt=False)
def fill_residuals(
    strata: Strata, codes: Codes, first_indicator: Ints, residuals: Singles, variances: Singles
) -> None:
    """The indicators of each variable's last states less their means given its neighbours."""
    labels, counts, totals = strata.labels, strata.slots, strata.next_free
    for variable in range(len(codes)):
        bound, column = _stratify(strata, codes, variable), codes[variable]
        states = strata.state_counts[variable]
        for label in range(bound):
            totals[label] = 0
        for slot in range(bound * states):
            counts[slot] = 0
        for row in range(len(labels)):
            if labels[row] >= 0:
                totals[labels[row]] += 1
                counts[labels[row] * states + column[row]] += 1
        for indicator in range(first_indicator[variable], first_indicator[variable + 1]):
            state = states - first_indicator[variable + 1] + indicator
            for row in range(len(labels)):
                residual = mean = 0.0
                if labels[row] >= 0:
                    mean = counts[labels[row] * states + state] / totals[labels[row]]
                    residual = (column[row] == state) - mean
                residuals[indicator, row], variances[indicator, row] = residual, mean * (1 - mean)


@kernel(_nrt=False)
def score_pairs(
    first_indicator: Ints,
    pairs: Ints,
    freedoms: Floats,
    scores: Singles,
    variances: Singles,
    statistics: Floats,
    deviates: Floats,
) -> None:
    """Each pair's statistic, roughly a χ², and Wilson and Hilferty's normal deviate of it.

    A score u of variance v adds twice Bennett's exponent. That is u²/v when v is large, but it does not let
    one row in which two rare states meet outweigh all other evidence.
    """
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        total, terms = 0.0, 0
        for i in range(first_indicator[a], first_indicator[a + 1]):
            for j in range(first_indicator[b], first_indicator[b + 1]):
                score, variance = abs(float(scores[i, j])), float(variances[i, j])
                terms += 1
                if variance > 0:
                    total += 2 * max((variance + score) * math.log1p(score / variance) - score, 0.0)
        spread = 2 / (9 * freedoms[pair])
        statistics[pair] = total / terms * freedoms[pair]
        deviates[pair] = ((total / terms) ** (1 / 3) - 1 + spread) / math.sqrt(spread)
