from collections.abc import Mapping
from typing import Any, Unpack

from sepset.calls.fit import INTERACTIONS
from sepset.calls.graphs import graph_ref
from sepset.calls.hidden import with_hidden
from sepset.calls.options import checking_options, enum_value, refuse_without
from sepset.calls.tables import TableOptions, table_ref
from sepset.job import Job
from sepset.results.rank import RankCheck
from sepset.session import Session
from sepset.v1.fit_pb2 import FitSpec
from sepset.v1.jobs_pb2 import JobSpec
from sepset.v1.rank_pb2 import RankSpec

RESULT = RankCheck


def rank(
    self: Session,
    graph: Any,
    hidden: Mapping[Any, Any] | None = None,
    table: Any = None,
    *,
    state_counts: Mapping[Any, Any] | None = None,
    anchors: Mapping[Any, Any] | None = None,
    directed: bool | None = None,
    interactions: str = "terms",
    bins: int | None = None,
    key: str | None = None,
    **options: Unpack[TableOptions],
) -> Job[RankCheck]:
    """Check, separator by separator, what the spectral method can learn of a graph with `hidden` nodes.

    Without a table, only the graph is checked, and an observed node has two states unless the graph or
    `state_counts` says otherwise. The other options are those of `fit`.
    """
    graph, unseen = with_hidden(graph, hidden, anchors)
    with checking_options():
        tables = enum_value(FitSpec.Interactions, interactions, INTERACTIONS)
        spec = RankSpec(hidden=unseen, cliques=tables == FitSpec.INTERACTIONS_CLIQUES, bins=bins)
    spec.graph.CopyFrom(graph_ref(self, graph, directed=directed, state_counts=state_counts))
    if table is not None:
        spec.table.CopyFrom(table_ref(self, table, options))
    else:
        refuse_without("a `table`", {**options, "bins": bins})
    return self.submit(JobSpec(rank=spec), key)
