from collections.abc import Iterable
from numbers import Real
from typing import Any, Unpack

from sepset.calls.graphs import edge_messages
from sepset.calls.options import checking_options, enum_value
from sepset.calls.tables import TableOptions, table_ref
from sepset.job import Job
from sepset.results.estimate import Estimate
from sepset.session import Session
from sepset.v1.estimate_pb2 import EstimateSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Estimate
METHODS = ("auto", "glasso", "nodewise", "tree", "latent")


def estimate(
    self: Session,
    table: Any,
    method: str = "auto",
    penalty: Any = None,
    *,
    strictness: float | None = None,
    required: Iterable[tuple[str, str]] = (),
    forbidden: Iterable[tuple[str, str]] = (),
    sample_size: float | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    ebic_gamma: float | None = None,
    corruption: float | None = None,
    max_degree: int | None = None,
    rank_penalty: float | None = None,
    key: str | None = None,
    **options: Unpack[TableOptions],
) -> Job[Estimate]:
    """Learn which columns interact directly.

    `method` is auto, glasso, nodewise, tree or latent. With auto, a `strictness` above 1 gives fewer false
    edges and more missed ones. `penalty` is a number, or for glasso a matrix; left out, it is chosen from
    the data. With `sample_size`, the table is a covariance or correlation matrix. `bootstrap` resamples
    measure each edge's stability, the same way for the same `seed`.
    """
    with checking_options():
        spec = EstimateSpec(
            method=enum_value(EstimateSpec.Method, method, METHODS),
            penalty=float(penalty) if isinstance(penalty, Real) else None,
            strictness=strictness,
            required=edge_messages(required, EstimateSpec.Pair),
            forbidden=edge_messages(forbidden, EstimateSpec.Pair),
            sample_size=sample_size,
            bootstrap=bootstrap,
            seed=seed,
            ebic_gamma=ebic_gamma,
            corruption=corruption,
            max_degree=max_degree,
            rank_penalty=rank_penalty,
        )
    spec.table.CopyFrom(table_ref(self, table, options))
    if penalty is not None and not spec.HasField("penalty"):
        spec.penalty_matrix.dataset_id = self.dataset_id(penalty)
    return self.submit(JobSpec(estimate=spec), key)
