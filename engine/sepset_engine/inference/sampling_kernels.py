"""Ancestral sampling through a sequence of conditional tables."""

from typing import NamedTuple

from sepset_engine.arrays import Codes, Floats, Ints
from sepset_engine.jit import kernel

_TILE = 64


class Conditionals(NamedTuple):
    """Table t is over `variables[first[t]:first[t + 1]]`, and draws those from `first_drawn[t]` on.

    It starts at `offsets[t]`, with a row of `widths[t]` weights for each joint state of its other variables.
    """

    state_counts: Ints
    first: Ints
    first_drawn: Ints
    variables: Ints
    offsets: Ints
    widths: Ints
    weights: Floats


@kernel(_nrt=False)
def accumulate(tables: Conditionals) -> None:
    """Turn each row of weights into its running sums."""
    for table in range(len(tables.widths)):
        for start in range(tables.offsets[table], tables.offsets[table + 1], tables.widths[table]):
            for entry in range(start + 1, start + tables.widths[table]):
                tables.weights[entry] += tables.weights[entry - 1]


@kernel(_nrt=False)
def draw(tables: Conditionals, uniforms: Floats, states: Codes) -> None:
    """`uniforms` has a row for each sample and a column for each table; `states` has a row per variable."""
    for tile in range(0, len(uniforms), _TILE):
        for table in range(len(tables.widths)):
            width = tables.widths[table]
            for sample in range(tile, min(tile + _TILE, len(uniforms))):
                row = 0
                for place in range(tables.first[table], tables.first_drawn[table]):
                    variable = tables.variables[place]
                    row = row * tables.state_counts[variable] + states[variable, sample]
                sums = tables.weights[tables.offsets[table] + row * width :]
                level = uniforms[sample, table] * sums[width - 1]
                chosen, left = 0, width
                while left > 1:
                    half = left >> 1
                    chosen += half * (sums[chosen + half - 1] <= level)
                    left -= half
                for place in range(tables.first[table + 1] - 1, tables.first_drawn[table], -1):
                    variable = tables.variables[place]
                    chosen, states[variable, sample] = divmod(chosen, tables.state_counts[variable])
                states[tables.variables[tables.first_drawn[table]], sample] = chosen
