import io
from collections.abc import Iterable, Mapping
from typing import Any

from sepset.calls.graphs import INLINE_BYTES, edge_messages, graph_ref
from sepset.calls.options import checking_options, names_of
from sepset.graph import state_counts_of
from sepset.job import Job
from sepset.results.triangulation import Triangulation
from sepset.session import Session
from sepset.v1.datasets_pb2 import DatasetRef
from sepset.v1.graphs_pb2 import GraphRef
from sepset.v1.jobs_pb2 import JobSpec
from sepset.v1.triangulate_pb2 import TriangulateSpec

RESULT = Triangulation


def triangulate(
    self: Session,
    graph_or_model: Any,
    seconds: float | None = None,
    *,
    order: Iterable[Any] | None = None,
    chords: Iterable[Any] | None = None,
    state_counts: Mapping[Any, Any] | None = None,
    directed: bool | None = None,
    key: str | None = None,
) -> Job[Triangulation]:
    """Make a graph chordal, with small clique tables, and arrange its cliques as a junction forest.

    The default search is short and reproducible; with `seconds`, it goes on for that long. An elimination
    `order` is followed in place of a search. `chords` are added first. A node has two states unless the
    graph or `state_counts` says otherwise. `directed` overrides the direction of pairs or a graph file.
    """
    with checking_options():
        spec = TriangulateSpec(
            seconds=seconds or 0,
            order=None if order is None else names_of(order),
            chords=edge_messages(chords),
            graph=GraphRef(state_counts=state_counts_of(state_counts)),
        )
    if spec.ByteSize() > INLINE_BYTES:
        overflow = self.upload(io.BytesIO(spec.SerializeToString(deterministic=True)), "options.binpb")
        spec = TriangulateSpec(overflow=DatasetRef(dataset_id=overflow.id))
    spec.graph.MergeFrom(graph_ref(self, graph_or_model, directed=directed))
    return self.submit(JobSpec(triangulate=spec), key)
