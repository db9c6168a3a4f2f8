"""What users can do to data sets and jobs. The ledger holds the truth; Celery only wakes the workers."""

import hashlib
import json
from base64 import b64encode
from dataclasses import asdict

from sepset.specs import dataset_refs, kind_of, new_job_id
from sepset.v1.jobs_pb2 import JobSpec, Progress
from sepset_store.records import DatasetRecord, JobRecord, NewDataset
from sepset_store.script import Script

CHANGES_CHANNEL = "sepset:changed"

# A job with no more input than this may try the slot kept for quick jobs.
_QUICK_BYTES = 8 << 20


class Ledger:
    def __init__(self, script: Script) -> None:
        self._run = script

    def reserve_blob(self, blob: str, seconds: float) -> None:
        """Have a blob deleted after this long, unless it is committed or reserved again."""
        self._run("reserve_blob", blob=blob, delay=round(seconds * 1000))

    def commit_dataset(self, user: str, dataset: NewDataset) -> DatasetRecord:
        return DatasetRecord.parse(self._run("commit_dataset", user=user, dataset=asdict(dataset)))

    def dataset(self, user: str, id: str) -> DatasetRecord:
        return DatasetRecord.parse(self._run("get", user=user, kind="dataset", id=id))

    def submit(self, user: str, spec: JobSpec, request_id: str) -> JobRecord:
        id, encoded = new_job_id(), spec.SerializeToString(deterministic=True)
        job = {
            "id": id,
            "job_kind": kind_of(spec),
            "request_id": request_id or id,
            "spec_digest": hashlib.sha256(encoded).hexdigest(),
        }
        reply = self._run(
            "submit",
            user=user,
            job=job,
            spec=b64encode(encoded).decode(),
            spec_size=len(encoded),
            inputs=[ref.dataset_id for ref in dataset_refs(spec)],
            quick_size=_QUICK_BYTES,
        )
        return JobRecord.parse(reply)

    def job(self, user: str, id: str) -> JobRecord:
        return JobRecord.parse(self._run("get", user=user, kind="job", id=id))

    def jobs(self, user: str, before: int | None, count: int) -> list[JobRecord]:
        """The newest of the jobs whose number is below `before`."""
        reply = self._run("list", user=user, kind="job", before=str(before or "+inf"), count=count)
        return [JobRecord.parse(fields) for fields in reply]

    def cancel(self, user: str, id: str) -> JobRecord:
        return JobRecord.parse(self._run("cancel", user=user, id=id))

    def watch(self, user: str, id: str, seen: int) -> tuple[JobRecord, list[Progress]]:
        """A job, and its progress events after the first `seen`, as of one instant."""
        reply = self._run("watch", user=user, id=id, seen=seen)
        events = map(json.loads, reply["progress"])
        progress = [Progress(stage=stage, done=int(done), total=int(total)) for stage, done, total in events]
        return JobRecord.parse(reply["job"]), progress

    def due_garbage(self, count: int) -> list[str]:
        return list(self._run("due_garbage", count=count))

    def forget_garbage(self, blob: str) -> None:
        self._run("forget_garbage", blob=blob)
