"""Kernels that count rows into tables, and tie a table's entries to those of its margin."""

from sepset_engine.arrays import Codes, Floats, Ints
from sepset_engine.jit import kernel


@kernel
def count_rows(
    first: int,
    last: int,
    bounds: Ints,
    members: Ints,
    offsets: Ints,
    state_counts: Ints,
    codes: Codes,
    weights: Floats,
    places: Ints,
    counts: Floats,
) -> None:
    """For scopes `first` up to `last`, add each row that is observed on the whole scope."""
    for scope in range(first, last):
        for row in range(len(weights)):
            places[row] = 0
        for member in range(bounds[scope], bounds[scope + 1]):
            column, states = codes[members[member]], state_counts[members[member]]
            for row in range(len(weights)):
                places[row] = -1 if (column[row] | places[row]) < 0 else places[row] * states + column[row]
        table = counts[offsets[scope] :]
        for row in range(len(weights)):
            if places[row] >= 0:
                table[places[row]] += weights[row]


@kernel
def fill_margin_places(
    bounds: Ints,
    members: Ints,
    offsets: Ints,
    margin_bounds: Ints,
    margin_members: Ints,
    state_counts: Ints,
    places: Ints,
) -> None:
    """Give each entry of each table its place among the margins, whose members are in the scope's order."""
    margin_start = 0
    for scope in range(len(bounds) - 1):
        table = places[offsets[scope] :]
        table[0] = margin_start
        run, stride, kept = 1, 1, margin_bounds[scope + 1] - 1
        for member in range(bounds[scope + 1] - 1, bounds[scope] - 1, -1):
            states, step = state_counts[members[member]], 0
            if kept >= margin_bounds[scope] and margin_members[kept] == members[member]:
                step = stride
                stride *= states
                kept -= 1
            for entry in range(run, run * states):
                table[entry] = table[entry - run] + step
            run *= states
        margin_start += stride
