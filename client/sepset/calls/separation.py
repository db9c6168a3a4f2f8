from typing import Any

from sepset.calls.graphs import graph_ref
from sepset.calls.options import checking_options
from sepset.errors import InvalidInputError
from sepset.job import Job
from sepset.results.separation import Separation
from sepset.session import Session
from sepset.v1.jobs_pb2 import JobSpec
from sepset.v1.separation_pb2 import SeparationSpec

RESULT = Separation


def separation(
    self: Session,
    graph_or_model: Any,
    a: Any,
    b: Any = None,
    given: Any = None,
    *,
    directed: bool | None = None,
    key: str | None = None,
) -> Job[Separation]:
    """Whether the graph makes `a` independent of `b`, knowing `given`. Each is a node or a list of nodes.

    With `given` left out, nothing is known, and a smallest separator is found too. With `b` left out as
    well, the answer is the Markov blanket of `a`. `directed` overrides the direction of pairs or a file.
    """
    with checking_options():
        spec = SeparationSpec(
            a=_nodes(a, graph_or_model),
            b=_nodes(b, graph_or_model),
            given=None if given is None else SeparationSpec.Given(nodes=_nodes(given, graph_or_model)),
        )
    if b is not None and not spec.b:
        raise InvalidInputError("`b` must name at least one node. For a Markov blanket, leave it out.")
    spec.graph.CopyFrom(graph_ref(self, graph_or_model, directed=directed))
    return self.submit(JobSpec(separation=spec), key)


def _nodes(nodes: Any, graph: Any) -> list[str]:
    if nodes is None:
        return []
    # A tuple may itself be a node, as in NetworkX's grids.
    is_node = isinstance(nodes, tuple) and hasattr(graph, "has_node") and graph.has_node(nodes)
    if is_node or isinstance(nodes, str) or not hasattr(nodes, "__iter__"):
        return [str(nodes)]
    # A set's order changes from run to run, and the same request must not.
    return sorted(map(str, nodes)) if isinstance(nodes, set | frozenset) else list(map(str, nodes))
