"""Γ, the inverse of a generalized covariance matrix, as labelled blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sepset.errors import InvalidInputError
from sepset.v1.blocks_pb2 import BlockMatrixPart

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False, slots=True)
class GammaBlock:
    """Γ(a, b) for two sets of variables. A label such as "x=1,y=2" names each row and column."""

    a: tuple[str, ...]
    b: tuple[str, ...]
    row_labels: tuple[str, ...]
    column_labels: tuple[str, ...]
    values: Floats


class _Statistics:
    """The variables and sets that Γ is over, which come before its blocks."""

    def __init__(self) -> None:
        self.variables: dict[str, tuple[str, ...]] = {}
        self.sets: list[tuple[str, ...]] = []
        self._labels: dict[int, tuple[str, ...]] = {}

    def read(self, part: BlockMatrixPart) -> None:
        for variable in part.variables.variables:
            states = tuple(f"{variable.name}={state}" for state in variable.states)
            self.variables[variable.name] = (variable.name,) if variable.numeric else states
        if part.HasField("sets"):
            members = map(list(self.variables).__getitem__, part.sets.members)
            self.sets += [tuple(islice(members, length)) for length in part.sets.lengths]

    def labels(self, index: int) -> tuple[str, ...]:
        if index not in self._labels:
            states = product(*map(self.variables.__getitem__, self.sets[index]))
            self._labels[index] = tuple(map(",".join, states))
        return self._labels[index]

    def block(self, row: int, column: int, values: Floats, start: int) -> GammaBlock:
        rows, columns = self.labels(row), self.labels(column)
        block = values[start : start + len(rows) * len(columns)].reshape(len(rows), len(columns))
        return GammaBlock(self.sets[row], self.sets[column], rows, columns, block)


def unpack_blocks(parts: Iterable[BlockMatrixPart]) -> Iterator[GammaBlock]:
    statistics, parts = _Statistics(), iter(parts)
    for part in parts:
        statistics.read(part)
        pairs = list(zip(part.blocks.rows, part.blocks.columns, strict=True))
        sizes = [len(statistics.labels(row)) * len(statistics.labels(column)) for row, column in pairs]
        pieces, needed = [np.array(part.blocks.values, np.float64)], sum(sizes) - len(part.blocks.values)
        while needed > 0:
            pieces.append(np.array(next(parts).blocks.values, np.float64))
            needed -= len(pieces[-1])
        values, start = np.concatenate(pieces), 0
        for (row, column), size in zip(pairs, sizes, strict=True):
            yield statistics.block(row, column, values, start)
            start += size


class Gamma:
    """A symmetric matrix over the statistics of `sets`, the single variables first."""

    def __init__(self, parts: Iterable[BlockMatrixPart]) -> None:
        self._parts = list(parts)

    @property
    def sets(self) -> list[tuple[str, ...]]:
        return self._statistics.sets

    @cached_property
    def labels(self) -> list[str]:
        """One for each row and column of the whole matrix."""
        return [label for index in range(len(self.sets)) for label in self._statistics.labels(index)]

    @cached_property
    def blocks(self) -> list[GammaBlock]:
        """The blocks on and above the diagonal, but for those that are zero by construction."""
        return list(unpack_blocks(self._parts))

    def block(self, a: Sequence[str], b: Sequence[str]) -> Floats:
        """Γ(a, b). Rows run over the non-reference states of `a` as given, its last variable fastest."""
        a, b = ((names,) if isinstance(names, str) else tuple(map(str, names)) for names in (a, b))
        row, column = self._set_index(a), self._set_index(b)
        start = self._starts.get((min(row, column), max(row, column)))
        if start is None:
            return np.zeros((self._sizes[row], self._sizes[column]))
        values = self._statistics.block(min(row, column), max(row, column), self._columns[2], start).values
        block = values if row <= column else values.T
        return block[np.ix_(self._order(a, row), self._order(b, column))]

    def to_sparse(self) -> "csr_array[np.float64, tuple[int, int]]":
        """The whole matrix, in the order of `labels`. Needs SciPy."""
        from scipy.sparse import csr_array

        rows, columns, values = self.entries()
        size = int(self._sizes.sum())
        return csr_array((values, (rows, columns)), shape=(size, size))

    def entries(self) -> tuple[Ints, Ints, Floats]:
        """The row, column and value of each entry of the stored blocks and of their mirror images."""
        row_sets, column_sets, values = self._columns
        first = np.cumsum(self._sizes) - self._sizes
        block = np.repeat(np.arange(len(row_sets)), np.diff(self._offsets))
        down, across = np.divmod(
            np.arange(len(values)) - self._offsets[block], self._sizes[column_sets][block]
        )
        rows, columns = first[row_sets][block] + down, first[column_sets][block] + across
        mirrored = (row_sets != column_sets)[block]
        return np.r_[rows, columns[mirrored]], np.r_[columns, rows[mirrored]], np.r_[values, values[mirrored]]

    def fields(self) -> dict[str, Any]:
        return {"labels": self.labels, "blocks": self.blocks}

    def __repr__(self) -> str:
        return f"<Gamma: {self._sizes.sum():,} statistics, {len(self._columns[0]):,} blocks>"

    @cached_property
    def _statistics(self) -> _Statistics:
        statistics = _Statistics()
        for part in self._parts:
            statistics.read(part)
        return statistics

    @cached_property
    def _sizes(self) -> Ints:
        variables = self._statistics.variables
        return np.array([prod(len(variables[name]) for name in names) for names in self.sets], np.int64)

    @cached_property
    def _columns(self) -> tuple[Ints, Ints, Floats]:
        batches = [part.blocks for part in self._parts]
        return (
            np.concatenate([np.array(batch.rows, np.int64) for batch in batches]),
            np.concatenate([np.array(batch.columns, np.int64) for batch in batches]),
            np.concatenate([np.array(batch.values, np.float64) for batch in batches]),
        )

    @cached_property
    def _offsets(self) -> Ints:
        rows, columns, _ = self._columns
        return np.concatenate([[0], np.cumsum(self._sizes[rows] * self._sizes[columns])])

    @cached_property
    def _starts(self) -> dict[tuple[int, int], int]:
        rows, columns, _ = self._columns
        return dict(
            zip(zip(rows.tolist(), columns.tolist(), strict=True), self._offsets.tolist(), strict=False)
        )

    @cached_property
    def _indices(self) -> dict[tuple[str, ...], int]:
        return {tuple(sorted(names)): index for index, names in enumerate(self.sets)}

    def _set_index(self, names: tuple[str, ...]) -> int:
        index = self._indices.get(tuple(sorted(names)))
        if index is None:
            raise InvalidInputError(f"Γ has no statistics for {names}. Its `sets` lists those that it has.")
        return index

    def _order(self, names: tuple[str, ...], index: int) -> Ints:
        """Where each statistic of `names`, in the order given, stands among those of the stored set."""
        stored = self.sets[index]
        shape = [len(self._statistics.variables[name]) for name in stored]
        return np.arange(prod(shape)).reshape(shape).transpose([stored.index(name) for name in names]).ravel()
