"""Tells watchers when their job changes, over one Redis connection for all of them."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import redis

from sepset_store.ledger import CHANGES_CHANNEL


class Changes:
    """A notice can be lost while Redis is away, so watchers also look now and then by themselves."""

    def __init__(self, connection: redis.Redis) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._loop = asyncio.get_running_loop()
        Thread(target=self._listen, args=[connection], daemon=True).start()

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        watchers = self._watchers.setdefault(job_id, set())
        watchers.add(changed)
        try:
            yield changed
        finally:
            watchers.remove(changed)
            if not watchers:
                del self._watchers[job_id]

    def _listen(self, connection: redis.Redis) -> None:
        while not self._loop.is_closed():
            try:
                with connection.pubsub(ignore_subscribe_messages=True) as notices:
                    notices.subscribe(CHANGES_CHANNEL)
                    while not self._loop.is_closed():
                        notice = notices.get_message(timeout=1)
                        if notice and (job_id := notice["data"].decode()) in self._watchers:
                            self._loop.call_soon_threadsafe(self._notify, job_id)
            except redis.RedisError:
                time.sleep(0.5)

    def _notify(self, job_id: str) -> None:
        for changed in self._watchers.get(job_id, ()):
            changed.set()
