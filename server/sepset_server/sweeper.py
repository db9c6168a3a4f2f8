"""Repairs, once a second, whatever a fault has left undone. Several front ends may sweep at once."""

import logging
import time

from redis import RedisError

from sepset.errors import UnavailableError
from sepset_store.store import Store
from sepset_store.tasks import LEASE_SECONDS
from sepset_store.wakeups import QUEUE, wake

logger = logging.getLogger(__name__)

_MAX_WAKEUPS = 32
_MAX_DELETIONS = 500


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reachable_since = time.monotonic()

    def sweep(self) -> bool:
        """Whether Redis answered."""
        try:
            self._requeue()
            self._collect_garbage()
        except (UnavailableError, RedisError):
            self._reachable_since = time.monotonic()
            return False
        return True

    def _requeue(self) -> None:
        # Nobody could renew a lease while Redis was away, so workers first get one lease's time to do it.
        if time.monotonic() - self._reachable_since > LEASE_SECONDS:
            for task in self._store.tasks.expire_leases():
                logger.warning("Task %s lost its worker", task)
        waiting = self._store.tasks.count_waiting()
        if waiting and not self._store.redis.exists(QUEUE):
            wake(self._store.celery, min(waiting, _MAX_WAKEUPS))

    def _collect_garbage(self) -> None:
        for blob in self._store.ledger.due_garbage(_MAX_DELETIONS):
            try:
                self._store.blobs.delete(blob)
            except OSError as error:
                logger.warning("Cannot delete the blob %s: %s", blob, error)
                self._store.ledger.reserve_blob(blob, seconds=600)
            else:
                self._store.ledger.forget_garbage(blob)
