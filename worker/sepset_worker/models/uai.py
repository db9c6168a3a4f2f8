"""The format of the UAI inference competitions. It has no names: variables and states are numbered from 0."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.factor_model import FactorModel
from sepset_engine.model import factor_model_of
from sepset_worker.models.network import Network, table_size
from sepset_worker.models.text import LineError, not_a_value, parse_values

_BYTES_PER_STATE = 100


class _Numbers:
    """The kind of model, and the numbers that follow it."""

    def __init__(self, text: str) -> None:
        words: list[str] = []
        self._line_ends = []
        for line in text.rstrip().split("\n"):
            words += line.partition("#")[0].split()
            self._line_ends.append(len(words))
        self.kind = words[0].upper() if words else ""
        self.position = 0
        if self.kind not in ("MARKOV", "BAYES"):
            raise LineError(self.line(), "A UAI model begins with MARKOV or BAYES.")
        words[0] = "0"
        self._values, wrong = parse_values(words)
        if wrong is not None:
            raise not_a_value(self.line(wrong), words[wrong])
        self.position = 1

    @property
    def left(self) -> int:
        return len(self._values) - self.position

    def line(self, position: int | None = None) -> int:
        found = bisect_right(self._line_ends, self.position if position is None else position)
        return min(found + 1, len(self._line_ends))

    def take(self, count: int, what: str) -> Floats:
        if count > self.left:
            raise LineError(self.line(), f"The file ends before {what} is complete.")
        self.position += count
        return self._values[self.position - count : self.position]

    def integers(self, count: int, what: str, least: int = 0, most: int = 1 << 53) -> list[int]:
        values = self.take(count, what).tolist()
        for place, value in enumerate(values, self.position - count):
            if not (least <= value <= most and value.is_integer()):
                raise LineError(self.line(place), f"{value:g} cannot be right in {what}.")
        return list(map(int, values))


def read_uai(text: str, control: Control) -> FactorModel:
    numbers = _Numbers(text)
    counts = numbers.integers(
        numbers.integers(1, "the number of variables", 1)[0], "the list of state counts", 1
    )
    control.require_memory(_BYTES_PER_STATE * sum(counts), "The states that the file declares")
    starts, scopes, sizes = _read_scopes(numbers, counts, control)
    tables = []
    for factor, size in enumerate(sizes):
        control.checkpoint("reading the model", factor, len(sizes))
        if (declared := numbers.integers(1, f"the size of table {factor}")[0]) != size:
            message = f"Table {factor} is declared with {declared:,} values, but its scope needs {size:,}."
            raise LineError(numbers.line(numbers.position - 1), message)
        tables.append((numbers.position, numbers.take(size, f"table {factor}")))
    if numbers.left:
        raise LineError(numbers.line(), "There is more after the last table.")

    numbered = cache(lambda count: tuple(map(str, range(count))))
    variables, states = numbered(len(counts)), tuple(map(numbered, counts))
    if numbers.kind == "MARKOV":
        return factor_model_of(variables, states, scopes, [table for _, table in tables])
    network = Network(control)
    for name, own in zip(variables, states, strict=True):
        network.declare(numbers.line(2 + int(name)), name, own)
    for start, scope, (first, table) in zip(starts, scopes, tables, strict=True):
        if not scope:
            raise LineError(numbers.line(start), "A table of a Bayesian network needs a variable.")
        *parents, child = map(str, scope)
        table = table.reshape(network.shape(numbers.line(start), child, parents))
        try:
            network.define(child, table, lambda row: numbers.line(first + row * table.shape[1]))  # noqa: B023
        except LineError as error:
            error.args = (f"{error} If the tables are meant as plain factors, change BAYES to MARKOV.",)
            raise
    return network.finish(numbers.line())


def _read_scopes(
    numbers: _Numbers, counts: list[int], control: Control
) -> tuple[list[int], list[list[int]], list[int]]:
    """Where each is in the file, its variables, and the size of its table."""
    starts, scopes, sizes, total = [], [], [], 0
    for factor in range(numbers.integers(1, "the number of tables")[0]):
        what, start = f"scope {factor}", numbers.position
        scope = numbers.integers(numbers.integers(1, what, 0, len(counts))[0], what, 0, len(counts) - 1)
        if len(set(scope)) < len(scope):
            raise LineError(numbers.line(start), f"Scope {factor} names a variable twice.")
        size = table_size(numbers.line(start), [counts[variable] for variable in scope], total, control)
        total += size
        starts.append(start)
        scopes.append(scope)
        sizes.append(size)
    return starts, scopes, sizes


def write_uai(model: FactorModel) -> Iterator[str]:
    """Always as MARKOV, and without exponents: programs disagree on the order of a BAYES table's entries."""
    yield f"MARKOV\n{len(model.variables)}\n{' '.join(map(str, model.state_counts))}\n{len(model.scopes)}\n"
    for scope in model.scopes:
        yield " ".join(map(str, [len(scope), *scope.tolist()])) + "\n"
    for factor in range(len(model.scopes)):
        table = np.atleast_1d(model.table(factor))
        yield f"\n{table.size}\n"
        for row in table.reshape(-1, table.shape[-1]):
            yield " ".join(map(_positional, row.tolist())) + "\n"


def _positional(value: float) -> str:
    return np.format_float_positional(abs(value), trim="0")
