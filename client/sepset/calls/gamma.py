from collections.abc import Iterable
from typing import Any, Unpack

from sepset.calls.graphs import edge_messages, optional_graph_ref
from sepset.calls.options import checking_options, enum_value, names_of
from sepset.calls.tables import TableOptions, table_ref
from sepset.job import Job
from sepset.results.gamma import Gamma
from sepset.session import Session
from sepset.v1.blocks_pb2 import GammaEstimate
from sepset.v1.gamma_pb2 import GammaSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Gamma
STATISTICS = ("cliques", "separators", "vertices", "neighbourhood")
ESTIMATES = ("constrained", "unconstrained", "selection")


def gamma(
    self: Session,
    table_or_model: Any,
    graph: Any = None,
    statistics: str | Iterable[Any] = "cliques",
    *,
    directed: bool | None = None,
    node: Any = None,
    estimate: str | None = None,
    order: Iterable[Any] | None = None,
    chords: Iterable[Any] | None = None,
    test: bool | None = None,
    seed: int = 0,
    sample_size: float | None = None,
    key: str | None = None,
    **options: Unpack[TableOptions],
) -> Job[Gamma]:
    """Γ, the inverse covariance of chosen statistics: exact from a model, or estimated from a table.

    `statistics` is cliques, separators, vertices, neighbourhood (of `node`), or a list of sets of names; the
    single variables are always included. An elimination `order`, or `chords`, choose the triangulation.
    `directed` overrides the direction of pairs or a graph file; a directed graph is moralised.

    For a table, `estimate` is constrained, unconstrained or selection, and a `graph` that is left out is
    estimated. A graph that is given is tested against the table where that is quick: `test` insists on it
    or turns it off, and `seed` fixes its permutations. With `sample_size`, the table is a covariance matrix.
    """
    with checking_options():
        spec = GammaSpec(
            node="" if node is None else str(node),
            order=None if order is None else names_of(order),
            chords=edge_messages(chords),
            test=test,
            seed=seed,
            sample_size=sample_size,
        )
        if estimate is not None:
            spec.estimate = enum_value(GammaEstimate, estimate.removeprefix("covariance "), ESTIMATES)
        if isinstance(statistics, str):
            named = statistics.replace("neighborhood", "neighbourhood")
            spec.statistics = enum_value(GammaSpec.Statistics, named, STATISTICS)
        else:
            spec.statistics = GammaSpec.STATISTICS_LISTED
            spec.sets.extend(GammaSpec.Set(members=names_of(members)) for members in statistics)
    spec.data.CopyFrom(table_ref(self, table_or_model, options))
    if (ref := optional_graph_ref(self, graph, directed)) is not None:
        spec.graph.CopyFrom(ref)
    return self.submit(JobSpec(gamma=spec), key)
