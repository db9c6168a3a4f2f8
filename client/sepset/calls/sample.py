from typing import Any

from sepset.calls.evidence import evidence_message
from sepset.calls.options import checking_options
from sepset.errors import InvalidInputError
from sepset.job import Job
from sepset.results.samples import Samples
from sepset.session import Session
from sepset.v1.datasets_pb2 import DatasetRef
from sepset.v1.jobs_pb2 import JobSpec
from sepset.v1.sample_pb2 import SampleSpec

RESULT = Samples


def sample(
    self: Session, model: Any, n: int, seed: int = 0, *, evidence: Any = None, key: str | None = None
) -> Job[Samples]:
    """Draw `n` exact, independent samples, the same for the same `seed`. `evidence` is as for `infer`."""
    with checking_options():
        if n < 1 or n % 1 != 0:
            raise InvalidInputError(f"`n`, the number of samples, must be a whole number above 0, not {n}.")
        spec = SampleSpec(
            n=int(n),
            seed=seed,
            evidence=evidence_message(self, evidence),
            model=DatasetRef(dataset_id=self.dataset_id(model)),
        )
    return self.submit(JobSpec(sample=spec), key)
