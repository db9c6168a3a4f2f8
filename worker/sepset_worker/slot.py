"""One process of a Celery worker, which takes tasks from the ledger and runs them."""

import hashlib
import logging
import time
from collections.abc import Callable
from functools import partial

from threadpoolctl import ThreadpoolController

from sepset.errors import UnavailableError
from sepset.specs import new_dataset_id
from sepset_engine.control import Control
from sepset_store.limits import Limits
from sepset_store.records import DatasetRecord, NewDataset
from sepset_store.result_file import write_parts
from sepset_store.store import Store
from sepset_store.tasks import Claim
from sepset_store.wakeups import wake
from sepset_worker.context import Cache, Context
from sepset_worker.heartbeat import Heartbeat
from sepset_worker.running import Checkpoint, Handler, Stopped, failure_of
from sepset_worker.source import Source

logger = logging.getLogger(__name__)

_OUTAGE_SECONDS = 600


class Slot:
    """`worker` names the worker, which has `slots` of these, besides the quick one, to share `threads`."""

    def __init__(self, store: Store, limits: Limits, worker: str, slots: int, threads: int) -> None:
        self._store = store
        self._limits = limits
        self._worker = worker
        self._slots = slots
        self._threads = threads
        self._cache = Cache(limits.job_memory // 8)
        self._libraries = ThreadpoolController()

    def take_next(self) -> bool:
        """Run the next task, if there is one for this slot."""
        try:
            claim = self._store.tasks.claim(self._worker, self._slots)
        except UnavailableError:
            return False
        if claim is None:
            return False
        logger.info("Job %s part %d: attempt %d starts", claim.job_id, claim.part, claim.attempt)
        with Heartbeat(self._store.tasks, claim) as heartbeat:
            try:
                publish = self._run(claim, heartbeat)
            except Stopped:
                return True
            except Exception as error:
                publish = partial(self._store.tasks.fail, claim, failure_of(error))
            _through_outage(publish)
        return True

    def _run(self, claim: Claim, heartbeat: Heartbeat) -> Callable[[], bool]:
        """Do the work and store its output. Returns the ledger call that makes it count."""
        handler, blobs = Handler(claim.spec), self._store.blobs
        parts, stage = handler.split()
        if parts and not claim.part and not claim.part_blobs:
            return partial(self._split, claim, parts, stage)

        threads = 1 if claim.part else max(1, self._threads // claim.busy)
        control = Control(
            threads, self._limits.job_memory, Checkpoint(heartbeat.report, lambda: heartbeat.lost)
        )
        sources = {id: self._source(record) for id, record in claim.inputs.items()}
        context = Context(control, sources, self._cache, [blobs.read(blob) for blob in claim.part_blobs])
        with self._libraries.limit(limits=threads), blobs.create(claim.blob) as file:
            if claim.part:
                file.write(handler.run_part(claim.part - 1, context))
            else:
                write_parts(file, handler.run(context))
            size = file.tell()
        dataset = self._store_output(claim, *context.output) if context.output else None
        return partial(self._store.tasks.finish, claim, size, heartbeat.unsent(), dataset)

    def _split(self, claim: Claim, parts: int, stage: str) -> bool:
        accepted = self._store.tasks.split(claim, parts, stage)
        wake(self._store.celery, parts)
        return accepted

    def _source(self, record: DatasetRecord) -> Source:
        dataset, limits = record.message, self._limits
        open_blob = partial(self._store.blobs.open, record.blob)
        return Source(
            dataset.file_name, dataset.size, dataset.sha256, open_blob, limits.upload_bytes, limits.columns
        )

    def _store_output(self, claim: Claim, file_name: str, content: bytes) -> NewDataset:
        with self._store.blobs.create(claim.dataset_blob) as file:
            file.write(content)
        digest = hashlib.sha256(content).hexdigest()
        return NewDataset(new_dataset_id(), file_name, len(content), digest, claim.dataset_blob)


def _through_outage(publish: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while time.monotonic() < deadline:
        try:
            publish()
        except UnavailableError:
            time.sleep(0.5)
        else:
            return
