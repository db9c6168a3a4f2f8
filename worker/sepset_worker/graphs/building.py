"""From names to a checked graph, whatever the source."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any

import numpy as np

import sepset.errors
from sepset.graph import state_counts_of
from sepset_engine.arrays import Ints, Ragged
from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError, TooLargeError
from sepset_engine.graph import Graph
from sepset_engine.names import Names
from sepset_engine.triangulation.moral import BYTES_PER_PAIR, pair_count, pairs_within

LONGEST_NAME = 10_000
_CYCLE_NODES_SHOWN = 12


@dataclass
class Sketch:
    """A graph as its source has it: perhaps with loops, repeats, and nodes that only edges name."""

    nodes: list[str] = field(default_factory=list)
    edges: list[tuple[str, str]] = field(default_factory=list)
    directed: bool = False
    terms: list[list[str]] = field(default_factory=list)
    state_counts: dict[str, Any] = field(default_factory=dict)


def build_graph(sketch: Sketch, control: Control) -> Graph:
    """Nodes and edges keep the order in which they first appear."""
    ends = list(chain.from_iterable(sketch.edges))
    nodes = tuple(dict.fromkeys(chain(sketch.nodes, ends, chain.from_iterable(sketch.terms))))
    _check_names(nodes)
    numbers = {name: number for number, name in enumerate(nodes)}
    pairs = np.fromiter(map(numbers.__getitem__, ends), np.int64, len(ends)).reshape(-1, 2)
    groups = dict.fromkeys(tuple(sorted({numbers[name] for name in term})) for term in sketch.terms)
    if sketch.directed:
        if groups:
            raise InvalidInputError("A directed graph cannot have terms: a node and its parents make one.")
        _refuse_cycle(nodes, pairs)
    elif groups:
        members = Ragged.of(groups)
        control.require_memory(BYTES_PER_PAIR * pair_count(members), "The edges within the graph's terms")
        pairs = np.concatenate([pairs, pairs_within(members)])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    _, firsts = np.unique(pairs.min(axis=1) * len(nodes) + pairs.max(axis=1), return_index=True)
    terms = tuple(group for group in groups if len(group) > 2)
    return with_state_counts(
        Graph(nodes, pairs[np.sort(firsts)], sketch.directed, terms), sketch.state_counts
    )


def with_state_counts(graph: Graph, given: Mapping[str, Any]) -> Graph:
    if not given:
        return graph
    counts = np.full(len(graph.nodes), 2) if graph.state_counts is None else graph.state_counts.copy()
    with clients_checks():
        counts[node_names(graph).indices(given)] = list(state_counts_of(given).values())
    return replace(graph, state_counts=counts)


@contextmanager
def clients_checks() -> Iterator[None]:
    """Around the checks shared with the client, whose refusals a worker would take for its own faults."""
    try:
        yield
    except sepset.errors.InvalidInputError as error:
        raise InvalidInputError(str(error)) from None


def node_names(graph: Graph) -> Names:
    return Names(graph.nodes, "node of the graph")


def _check_names(nodes: tuple[str, ...]) -> None:
    if len(longest := max(nodes, key=len, default="")) > LONGEST_NAME:
        raise TooLargeError(f"The name that starts {longest[:30]!r} has over {LONGEST_NAME:,} characters.")
    if "" in nodes:
        raise InvalidInputError("A node of the graph has an empty name.")
    try:
        "".join(nodes).encode()
    except UnicodeEncodeError:
        raise InvalidInputError("A node of the graph has a name that is not valid Unicode.") from None


def _refuse_cycle(nodes: tuple[str, ...], arcs: Ints) -> None:
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for parent, child in arcs.tolist():
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = [repr(nodes[node]) for node in error.args[1]]
        if len(cycle) > _CYCLE_NODES_SHOWN:
            cycle[_CYCLE_NODES_SHOWN - 2 : -1] = [f"({len(cycle) - _CYCLE_NODES_SHOWN + 1:,} more)"]
        raise InvalidInputError(f"The directed graph has a cycle: {' → '.join(cycle)}.") from None
