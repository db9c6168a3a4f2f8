"""What the client needs of a server, whether it is across a network or in this process."""

from collections.abc import Iterator
from typing import IO, Protocol

from sepset.v1 import datasets_pb2, jobs_pb2

Event = jobs_pb2.Progress | jobs_pb2.ResultPart | jobs_pb2.Job

CHUNK_BYTES = 1 << 20


class Transport(Protocol):
    def upload(self, file_name: str, file: IO[bytes]) -> datasets_pb2.Dataset:
        """Store all of a seekable file."""

    def get_dataset(self, id: str) -> datasets_pb2.Dataset: ...

    def submit(self, spec: jobs_pb2.JobSpec, key: str | None) -> jobs_pb2.Job: ...

    def get_job(self, id: str) -> jobs_pb2.Job: ...

    def list_jobs(self) -> Iterator[jobs_pb2.Job]: ...

    def cancel(self, id: str) -> jobs_pb2.Job: ...

    def events(self, id: str) -> Iterator[Event]:
        """Progress, then the result's parts, then the job in its final state: each exactly once."""

    def close(self) -> None: ...
