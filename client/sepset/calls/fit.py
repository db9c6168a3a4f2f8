from typing import Any, Unpack

from sepset.calls.graphs import graph_ref
from sepset.calls.tables import TableOptions, checking_options, enum_value, table_ref
from sepset.errors import InvalidInputError
from sepset.job import Job
from sepset.model import Model
from sepset.session import Session
from sepset.v1.fit_pb2 import FitSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Model


def fit(
    self: Session,
    table: Any,
    graph: Any = None,
    *,
    directed: bool | None = None,
    method: str = "auto",
    interactions: str = "terms",
    smoothing: float | None = None,
    bins: int | None = None,
    seed: int = 0,
    key: str | None = None,
    **options: Unpack[TableOptions],
) -> Job[Model]:
    """Learn the parameters of a graph. Left out, the graph is estimated first, by the default method.

    With `directed`, each edge runs from parent to child. For an undirected graph, `interactions` says what
    gets a table: "terms" (its edges and higher-order terms) or "cliques", and `method` is auto, likelihood or
    pseudolikelihood. `smoothing` rows (1 by default) are spread evenly over all combinations of states.
    `bins` cuts continuous columns into that many quantile bins; by default only those of a mixed table are
    cut, into 4. `seed` matters only where cells are missing and the graph is too wide for exact EM.
    """
    with checking_options():
        spec = FitSpec(
            method=enum_value(FitSpec.Method, method, ("auto", "likelihood", "pseudolikelihood")),
            interactions=enum_value(FitSpec.Interactions, interactions, ("terms", "cliques")),
            smoothing=smoothing,
            bins=bins,
            seed=seed,
        )
    if graph is not None:
        spec.graph.CopyFrom(graph_ref(self, graph, directed=directed))
    elif directed:
        raise InvalidInputError(
            "An estimated graph has no directions. Give a graph, or leave out `directed`."
        )
    spec.table.CopyFrom(table_ref(self, table, options))
    return self.submit(JobSpec(fit=spec), key)
