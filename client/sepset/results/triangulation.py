"""The result of `triangulate`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import prod
from typing import TYPE_CHECKING, Any, Self

from sepset.results.result import Listing, Result
from sepset.results.wording import first_rows
from sepset.v1.triangulate_pb2 import TriangulatePart

if TYPE_CHECKING:
    import networkx as nx
    import pyarrow as pa

    from sepset.job import Job

_EXACT_IN_A_DOUBLE = 2**53


@dataclass(frozen=True, slots=True)
class Clique:
    """`separator` is what it shares with the earlier clique number `parent`, which is None for a root."""

    number: int
    members: tuple[str, ...]
    parent: int | None
    separator: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class FillEdge:
    a: str
    b: str


@dataclass(repr=False)
class Triangulation(Result):
    """`tree` joins positions in `cliques`, parent then child, and `separators[i]` lies on `tree[i]`.

    `fill_edges` are those added to the moral graph. `total_size` is the sum of the cliques' table sizes.
    """

    width: int
    total_size: int | float
    moralised: bool
    state_counts: dict[str, int] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    cliques: list[tuple[str, ...]] = field(default_factory=list)
    tree: list[tuple[int, int]] = field(default_factory=list)
    separators: list[tuple[str, ...]] = field(default_factory=list)
    fill_edges: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def assemble(cls, parts: Iterator[TriangulatePart], job: "Job[Any]") -> Self:
        summary = next(parts).summary
        size = summary.total_size
        result = cls(summary.width, int(size) if size < _EXACT_IN_A_DOUBLE else size, summary.moralised)
        names: list[str] = []
        for part in parts:
            names += part.nodes.names
            result.state_counts.update(zip(part.nodes.names, part.nodes.state_counts, strict=True))
            result.order += map(names.__getitem__, part.order.nodes)
            for parent, separator in _add_cliques(part.cliques, names, result.cliques):
                if parent is not None:
                    result.tree.append((parent, len(result.cliques) - 1))
                    result.separators.append(separator)
            result.fill_edges += _fill_edges(part.fill_edges, names)
        return result

    @classmethod
    def unpack(cls, parts: Iterator[TriangulatePart]) -> Iterator[Clique | FillEdge]:
        names: list[str] = []
        cliques: list[tuple[str, ...]] = []
        for part in parts:
            names += part.nodes.names
            for parent, separator in _add_cliques(part.cliques, names, cliques):
                yield Clique(len(cliques) - 1, cliques[-1], parent, separator)
            yield from (FillEdge(a, b) for a, b in _fill_edges(part.fill_edges, names))

    @property
    def table_sizes(self) -> list[float]:
        """For each clique, the product of its members' state counts."""
        return [prod(map(self.state_counts.__getitem__, clique), start=1.0) for clique in self.cliques]

    def fields(self) -> dict[str, Any]:
        names = ("width", "total_size", "cliques", "separators", "tree", "fill_edges", "order")
        return {name: getattr(self, name) for name in (*names, "state_counts", "moralised")}

    def summary(self) -> list[str | Listing]:
        cliques = (
            (number, ", ".join(members), _count(size), "" if parent is None else parent, ", ".join(separator))
            for number, members, size, parent, separator in self._rows()
        )
        lines: list[str | Listing] = [
            first_rows("Cliques", _COLUMNS, cliques, len(self.cliques)),
            first_rows("Fill edges", ("a", "b"), self.fill_edges, len(self.fill_edges)),
            f"Width {self.width:,}, total table size {_count(self.total_size)}.",
            f"Nodes: {len(self.order):,}. Cliques: {len(self.cliques):,}. "
            f"Fill edges: {len(self.fill_edges):,}.",
        ]
        if self.moralised:
            lines.append("The graph is directed, so each node's parents were joined first.")
        return lines

    def to_arrow(self) -> "pa.Table":
        """A row for each clique."""
        import pyarrow as pa

        names = pa.list_(pa.string())
        schema = pa.schema(zip(_COLUMNS, (pa.int64(), names, pa.float64(), pa.int64(), names), strict=True))
        return pa.table(list(zip(*self._rows(), strict=True)) or [()] * len(schema), schema=schema)

    def to_networkx(self) -> "nx.Graph[tuple[str, ...]]":
        """The junction forest: its nodes are the cliques, and each edge has its `separator`."""
        import networkx as nx

        forest: nx.Graph[tuple[str, ...]] = nx.Graph()
        forest.add_nodes_from(self.cliques)
        for (parent, child), separator in zip(self.tree, self.separators, strict=True):
            forest.add_edge(self.cliques[parent], self.cliques[child], separator=separator)
        return forest

    def __repr__(self) -> str:
        size = _count(self.total_size)
        return f"<Triangulation: {len(self.cliques):,} cliques, width {self.width}, total table size {size}>"

    def _rows(self) -> Iterator[tuple[int, tuple[str, ...], float, int | None, tuple[str, ...]]]:
        above = {
            child: (parent, shared)
            for (parent, child), shared in zip(self.tree, self.separators, strict=True)
        }
        for number, (members, size) in enumerate(zip(self.cliques, self.table_sizes, strict=True)):
            parent, separator = above.get(number) or (None, ())
            yield number, members, size, parent, separator


_COLUMNS = ("clique", "members", "table_size", "parent", "separator")


def _add_cliques(
    batch: TriangulatePart.Cliques, names: list[str], cliques: list[tuple[str, ...]]
) -> Iterator[tuple[int | None, tuple[str, ...]]]:
    """Append each clique of the batch in turn, and yield its parent and separator."""
    members = map(names.__getitem__, batch.members)
    for count, parent in zip(batch.member_counts, batch.parents, strict=True):
        cliques.append(tuple(islice(members, count)))
        if parent < 0:
            yield None, ()
        else:
            yield parent, tuple(filter(set(cliques[parent]).__contains__, cliques[-1]))


def _fill_edges(batch: TriangulatePart.FillEdges, names: list[str]) -> Iterator[tuple[str, str]]:
    return zip(map(names.__getitem__, batch.a), map(names.__getitem__, batch.b), strict=True)


def _count(size: float) -> str:
    return f"{size:,.0f}" if size < _EXACT_IN_A_DOUBLE else f"{size:.3g}"
