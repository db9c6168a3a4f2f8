"""Data sets and jobs, whatever their kind."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from sepset.dataset import Dataset
from sepset.job import Job, JobStatus
from sepset.specs import DATASET_ID
from sepset.transport import Transport
from sepset.uploads import as_file
from sepset.v1.jobs_pb2 import JobSpec


class Session:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def upload(self, data: Any, file_name: str | None = None) -> Dataset:
        """Store a path, an open binary file, a NumPy array, a data frame or a dict of columns."""
        with as_file(data) as (name, file):
            return Dataset.from_message(self.transport.upload(file_name or name, file))

    def dataset(self, id: str) -> Dataset:
        return Dataset.from_message(self.transport.get_dataset(id))

    def dataset_id(self, data: Any) -> str:
        """The id of a data set, uploading first whatever is not one yet."""
        if isinstance(data, Dataset):
            return data.id
        if hasattr(type(data), "dataset_id_in"):
            # A model remembers where it is stored, so that using it again uploads nothing.
            return str(data.dataset_id_in(self))
        if isinstance(data, str) and DATASET_ID.fullmatch(data) and not Path(data).exists():
            return data
        return self.upload(data).id

    def submit(self, spec: JobSpec, key: str | None = None) -> Job[Any]:
        """Start a job. The same `key` and spec again give the same job, not a second one."""
        job = self.transport.submit(spec, key)
        return Job(self, job.id, job.kind)

    def job(self, id: str) -> Job[Any]:
        """Pick up a job started earlier."""
        return Job(self, id, self.transport.get_job(id).kind)

    def jobs(self) -> Iterator[JobStatus]:
        """Newest first."""
        return map(JobStatus.from_message, self.transport.list_jobs())

    def close(self) -> None:
        """Jobs on a server go on. Embedded jobs that are still running are cancelled."""
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
