"""Tells watchers when their job changes, over one Redis connection for all of them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import redis.asyncio

from sepset_store.ledger import CHANGES_CHANNEL


class Changes:
    """A notice can be lost while Redis is away, so watchers also look now and then by themselves."""

    def __init__(self, redis_url: str) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._listening = asyncio.create_task(self._listen(redis.asyncio.Redis.from_url(redis_url)))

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

    async def _listen(self, connection: redis.asyncio.Redis) -> None:
        while True:
            try:
                async with connection.pubsub(ignore_subscribe_messages=True) as notices:
                    await notices.subscribe(CHANGES_CHANNEL)
                    async for notice in notices.listen():
                        for changed in self._watchers.get(notice["data"].decode(), ()):
                            changed.set()
            except redis.RedisError:
                await asyncio.sleep(0.5)
