"""A job's events, from any cursor. A cursor counts the progress events and the parts already received."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress

from sepset.errors import InvalidInputError
from sepset.v1.jobs_pb2 import StreamResultsResponse
from sepset_server.changes import Changes
from sepset_store.result_file import read_parts, skip_parts
from sepset_store.store import Store

_LOOK_SECONDS = 2
_READ_BYTES = 1 << 20


async def stream_events(
    store: Store, changes: Changes, user: str, job_id: str, cursor: str
) -> AsyncIterator[StreamResultsResponse | None]:
    """Yields None first, once the job is known to be the user's to read."""
    position = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", cursor or "0.0")
    if not position:
        raise InvalidInputError("The cursor is not one that this server gave.")
    seen, received = map(int, position.groups())

    with changes.watch(job_id) as changed:
        job, progress = await asyncio.to_thread(store.ledger.watch, user, job_id, seen)
        yield None
        while True:
            for event in progress:
                seen += 1
                yield StreamResultsResponse(cursor=f"{seen}.{received}", progress=event)
            if job.ended:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _LOOK_SECONDS)
            changed.clear()
            job, progress = await asyncio.to_thread(store.ledger.watch, user, job_id, seen)

    if job.blob:
        with await asyncio.to_thread(store.blobs.open, job.blob) as file:
            await asyncio.to_thread(skip_parts, file, received)
            while parts := await asyncio.to_thread(read_parts, file, _READ_BYTES):
                for part in parts:
                    received += 1
                    yield StreamResultsResponse(cursor=f"{seen}.{received}", part=part)
    yield StreamResultsResponse(cursor=f"{seen}.{received}", end=job.message)
