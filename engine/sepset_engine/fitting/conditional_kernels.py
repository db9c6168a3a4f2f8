"""Kernels on the distribution of one variable given all the others."""

import math
from typing import NamedTuple

import numpy as np

from sepset_engine.arrays import Codes, Floats, Ints
from sepset_engine.jit import kernel


class Tables(NamedTuple):
    """Table t has `members[bounds[t]:bounds[t + 1]]`, each with its stride, and starts at `offsets[t]`.

    Variable v has the states from `first_state[v]` up to `first_state[v + 1]`.
    """

    bounds: Ints
    members: Ints
    strides: Ints
    offsets: Ints
    first_state: Ints


@kernel(inline="always")
def _place(tables: Tables, table: int, row: Codes) -> int:
    place = tables.offsets[table]
    for member in range(np.uint64(tables.bounds[table]), np.uint64(tables.bounds[table + 1])):
        place += row[np.uint64(tables.members[member])] * tables.strides[member]
    return int(place)


@kernel(inline="always")
def _softmax(logits: Floats, first: int, last: int) -> float:
    """In place. Gives the log of the normaliser."""
    top, total = -np.inf, 0.0
    for state in range(first, last):
        top = max(top, logits[state])
    for state in range(first, last):
        logits[state] = 1.0 if logits[state] == top else math.exp(logits[state] - top)
        total += logits[state]
    for state in range(first, last):
        logits[state] /= total
    return top + math.log(total)


@kernel
def pseudo_likelihood(
    tables: Tables, logs: Floats, rows: Codes, weights: Floats, logits: Floats, places: Ints, slopes: Floats
) -> float:
    """The rows' negative log pseudo-likelihood. Adds its first and second derivatives to the `slopes`."""
    first_state, loss = tables.first_state, 0.0
    for sample in range(len(rows)):
        row, weight = rows[sample], weights[sample]
        for state in range(len(logits)):
            logits[state] = 0.0
        for table in range(len(places)):
            place = places[table] = _place(tables, table, row)
            for member in range(np.uint64(tables.bounds[table]), np.uint64(tables.bounds[table + 1])):
                variable, stride = np.uint64(tables.members[member]), np.uint64(tables.strides[member])
                entry = np.uint64(place - row[variable] * tables.strides[member])
                for own in range(np.uint64(first_state[variable]), np.uint64(first_state[1:][variable])):
                    logits[own] += logs[entry]
                    entry += stride
        for column in range(len(row)):
            loss -= weight * logits[first_state[column] + row[column]]
            loss += weight * _softmax(logits, first_state[column], first_state[column + 1])
        for table in range(len(places)):
            place = places[table]
            slopes[place, 0] -= weight * (tables.bounds[table + 1] - tables.bounds[table])
            for member in range(np.uint64(tables.bounds[table]), np.uint64(tables.bounds[table + 1])):
                variable, stride = np.uint64(tables.members[member]), np.uint64(tables.strides[member])
                entry = np.uint64(place - row[variable] * tables.strides[member])
                for own in range(np.uint64(first_state[variable]), np.uint64(first_state[1:][variable])):
                    expected = weight * logits[own]
                    slopes[entry, 0] += expected
                    slopes[entry, 1] += expected * (1 - logits[own])
                    entry += stride
    return loss


@kernel
def gibbs_sweep(
    tables: Tables,
    logs: Floats,
    first_link: Ints,
    links: Ints,
    cells: Ints,
    draws: Floats,
    rows: Codes,
    logits: Floats,
) -> None:
    """Draw each (row, variable) of `cells` anew. A variable's `links` are its tables, with strides."""
    for cell in range(len(cells)):
        row, variable = rows[cells[cell, 0]], cells[cell, 1]
        states = tables.first_state[variable + 1] - tables.first_state[variable]
        row[variable] = 0
        for state in range(states):
            logits[state] = 0.0
        for link in range(first_link[variable], first_link[variable + 1]):
            place = _place(tables, links[link, 0], row)
            for state in range(states):
                logits[state] += logs[place + state * links[link, 1]]
        _softmax(logits, 0, states)
        left = draws[cell]
        for state in range(states):
            if left >= 0 and logits[state] > 0:
                row[variable] = state
            left -= logits[state]
