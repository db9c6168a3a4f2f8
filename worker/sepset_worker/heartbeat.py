"""Keeps a task's lease while its handler runs."""

import logging
import os
import time
from contextlib import suppress
from threading import Event, Thread
from typing import Self

from sepset.errors import UnavailableError
from sepset_store.tasks import Claim, ProgressEvent, Tasks

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_RENEW_SECONDS = 2.0
_GRACE_SECONDS = 2.0
# How long a task may use the slot that is kept for quick ones.
_QUICK_SECONDS = 3.0


class Heartbeat:
    """Progress goes out from here too, so that the handler never waits for Redis."""

    def __init__(self, tasks: Tasks, claim: Claim) -> None:
        self._tasks = tasks
        self._claim = claim
        self._progress: list[ProgressEvent] = []
        self._sent = 0
        self._done = Event()
        self.lost = False

    def __enter__(self) -> Self:
        Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()

    def report(self, stage: str, done: int, total: int) -> None:
        if not self._claim.part:
            self._progress.append((len(self._progress) + 1, stage, done, total))

    def unsent(self) -> list[ProgressEvent]:
        return self._progress[self._sent :]

    def _beat(self) -> None:
        started = renewed = time.monotonic()
        while not self.lost:
            if self._done.wait(_TICK_SECONDS):
                return
            now, progress = time.monotonic(), self.unsent()
            # Through an outage the work goes on, and the fence decides afterwards whether it counts.
            with suppress(UnavailableError):
                if self._claim.quick_only and now - started > _QUICK_SECONDS:
                    self._tasks.give_back(self._claim)
                    self.lost = True
                elif progress or now - renewed >= _RENEW_SECONDS:
                    self.lost = not self._tasks.renew(self._claim, progress)
                    self._sent, renewed = self._sent + len(progress), now
        if not self._done.wait(_GRACE_SECONDS):
            logger.warning("Job %s did not stop when asked, so its process ends", self._claim.job_id)
            os._exit(1)
