"""Gathers and checks a Bayesian network as a file declares it, whatever the format."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from sepset.model_checks import MAX_SCOPE, ROW_TOLERANCE, describe_cycle, directed_cycle, repeated
from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError, TooLargeError
from sepset_engine.factor_model import FactorModel
from sepset_engine.model import factor_model_of
from sepset_engine.names import Names
from sepset_worker.models.text import LineError, not_a_value, parse_values

# Enough for 0.33, 0.33, 0.33, and too little for a table with its axes the wrong way round.
_ROUNDING = 0.0201
_BYTES_PER_VALUE = 24


class Network:
    """Declare every variable, then for each call `shape` and `define`. With `counts`, rows have any sum."""

    def __init__(self, control: Control, *, counts: bool = False) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self._control = control
        self._counts = counts
        self._lines: dict[str, int] = {}
        self._parents: dict[str, Sequence[str]] = {}
        self._tables: dict[str, Floats] = {}
        self._size = 0

    def declare(self, line: int, name: str, states: Sequence[str]) -> None:
        if name in self.states:
            raise LineError(line, f"{name!r} was already declared on line {self._lines[name]}.")
        if not name or not states or "" in states:
            raise LineError(line, f"The variable {name!r} needs a name and at least one state, each named.")
        if (state := repeated(states)) is not None:
            raise LineError(line, f"{name!r} has the state {state!r} twice.")
        self.states[name], self._lines[name] = tuple(states), line

    def shape(self, line: int, child: str, parents: Sequence[str]) -> tuple[int, int]:
        """The rows and columns of the child's table, once it is known that there is room for it."""
        self._control.checkpoint("reading the model", len(self._tables), len(self.states))
        scope = [*parents, child]
        for name in scope:
            if name not in self.states:
                raise unknown_name(line, name, list(self.states), "declared variable")
        if child in self._parents:
            raise LineError(line, f"{child!r} already has a table, on line {self._lines[child]}.")
        if (twice := repeated(scope)) is not None:
            raise LineError(line, f"The table of {child!r} names {twice!r} twice.")
        self._size += table_size(line, [len(self.states[name]) for name in scope], self._size, self._control)
        self._parents[child], self._lines[child] = parents, line
        return prod(len(self.states[name]) for name in parents), len(self.states[child])

    def values(self, line: int, child: str, text: str, size: int) -> Floats:
        """The `size` numbers of a text that begins on `line`."""
        words = text.split()
        values, wrong = parse_values(words)
        if wrong is not None:
            rest = text.split(None, wrong)[-1]
            raise not_a_value(line + text.count("\n") - rest.count("\n"), words[wrong])
        if len(words) != size:
            raise wrong_count(line, child, size, len(words))
        return values

    def define(self, child: str, table: Floats, line_of_row: Callable[[int], int] | None = None) -> None:
        """Rows that are as good as exact stay as written. Rounded ones are scaled to sum to 1."""
        with np.errstate(over="ignore"):
            sums = table.sum(axis=1)
        errors = np.abs(sums - 1)
        if errors.max() > ROW_TOLERANCE:
            wrong = (sums == 0) | (sums == np.inf) if self._counts else errors > _ROUNDING
            if wrong.any():
                row = int(np.argmax(wrong))
                raise LineError(
                    line_of_row(row) if line_of_row else self._lines[child],
                    f"The probabilities of {self.describe_row(child, row)} sum to {sums[row]:.7g}, not 1.",
                )
            table = table / np.where(errors > ROW_TOLERANCE, sums, 1)[:, None]
        self._tables[child] = table

    def describe_row(self, child: str, row: int) -> str:
        given = []
        for parent in reversed(self._parents[child]):
            row, state = divmod(row, len(self.states[parent]))
            given.append(f"{parent}={self.states[parent][state]}")
        return f"{child!r} given {', '.join(reversed(given))}" if given else repr(child)

    def finish(self, last_line: int) -> FactorModel:
        if not self.states:
            raise LineError(last_line, "The file ends without declaring a variable.")
        for name in self.states:
            if name not in self._tables:
                raise LineError(self._lines[name], f"{name!r} has no table of probabilities.")
        if cycle := directed_cycle(self._parents):
            raise LineError(self._lines[cycle[0]], describe_cycle(cycle))
        index = {name: position for position, name in enumerate(self.states)}
        return factor_model_of(
            tuple(self.states),
            tuple(self.states.values()),
            [[index[member] for member in (*self._parents[name], name)] for name in self.states],
            [self._tables[name] for name in self.states],
            directed=True,
        )


def table_size(line: int, shape: Sequence[int], earlier: int, control: Control) -> int:
    """Refused unless it fits in memory beside the `earlier` values."""
    if len(shape) > MAX_SCOPE:
        raise LineError(line, f"A table can be over at most {MAX_SCOPE} variables.", TooLargeError)
    size = prod(shape)
    try:
        control.require_memory(_BYTES_PER_VALUE * min(earlier + size, 1e300), "The tables declared so far")
    except TooLargeError as error:
        raise LineError(line, str(error), TooLargeError) from None
    return size


def unknown_name(line: int, name: str, known: Sequence[str], what: str) -> LineError:
    try:
        Names(known, what).index(name[:200])
    except InvalidInputError as error:
        return LineError(line, str(error))
    return LineError(line, f"A long name is not a {what}.")


def wrong_count(line: int, child: str, expected: int, found: int) -> LineError:
    return LineError(line, f"Expected {expected:,} probabilities for {child!r}, but found {found:,}.")
