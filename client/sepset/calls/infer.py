from typing import Any, Unpack

from sepset.calls.evidence import evidence_message
from sepset.calls.options import checking_options, enum_value, names_of, refuse_without
from sepset.calls.tables import TableOptions, table_ref
from sepset.job import Job
from sepset.results.inference import Inference
from sepset.session import Session
from sepset.v1.datasets_pb2 import DatasetRef
from sepset.v1.infer_pb2 import InferSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Inference
TASKS = ("marginals", "joint", "probability", "map")


def infer(
    self: Session,
    model: Any,
    evidence: Any = None,
    task: str = "marginals",
    *,
    variables: Any = None,
    cases: Any = None,
    approximate: bool = False,
    raw: bool = False,
    key: str | None = None,
    **options: Unpack[TableOptions],
) -> Job[Inference]:
    """Query a model, exactly unless `approximate` asks for loopy belief propagation.

    `evidence` is a file or a dict, whose values are states, numbers, sets of states, or weights for all of
    a variable's states. `task` is marginals, joint, probability or map, about all or some `variables`.
    With `cases`, a table whose empty cells are unobserved, there is an answer for each row. `raw` asks a
    spectral model for its unrepaired estimates, which can be negative.
    """
    with checking_options():
        spec = InferSpec(
            task=enum_value(InferSpec.Task, task, TASKS),
            variables=None if variables is None else names_of(variables),
            approximate=approximate,
            raw=raw,
            evidence=evidence_message(self, evidence),
            model=DatasetRef(dataset_id=self.dataset_id(model)),
        )
    if cases is not None:
        spec.cases.CopyFrom(table_ref(self, cases, options))
    else:
        refuse_without("a table of `cases`", options)
    return self.submit(JobSpec(infer=spec), key)
