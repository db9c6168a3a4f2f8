"""A graph over named variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Graph:
    """If `directed`, an edge runs from parent to child. `terms` are interactions of three or more nodes."""

    nodes: tuple[str, ...] = ()
    edges: tuple[tuple[str, str], ...] = ()
    directed: bool = False
    terms: tuple[tuple[str, ...], ...] = ()
    state_counts: Mapping[str, int] = field(default_factory=dict)

    def to_networkx(self) -> "nx.Graph[str]":
        import networkx as nx

        graph: nx.Graph[str] = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph
