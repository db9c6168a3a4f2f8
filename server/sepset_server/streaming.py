"""A job's events, from any cursor. A cursor counts the progress events and the parts already received."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from sepset.errors import InvalidInputError
from sepset.specs import not_found
from sepset.v1.jobs_pb2 import ResultPart, StreamResultsResponse
from sepset_server.authentication import caller
from sepset_server.changes import Changes
from sepset_store.result_file import read_parts, skip_parts
from sepset_store.store import Store

_LOOK_SECONDS = 2
_TRUST_SECONDS = 0.25
_READ_BYTES = 1 << 20


async def stream_events(
    store: Store, changes: Changes, job_id: str, cursor: str
) -> AsyncIterator[StreamResultsResponse | None]:
    """Yields None first, once the job is known to be the user's to read."""
    position = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", cursor or "0.0")
    if not position:
        raise InvalidInputError("The cursor is not one that this server gave.")
    seen, received = map(int, position.groups())

    user, started = caller.get().name, time.monotonic()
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
                async with asyncio.timeout(_LOOK_SECONDS):
                    await changed.wait()
            changed.clear()
            job, progress = await asyncio.to_thread(store.ledger.watch, user, job_id, seen)

    if time.monotonic() - started > _TRUST_SECONDS:
        await asyncio.to_thread(caller.get().confirm, store.accounts)
    if job.blob:
        batches, more = _batches(store, job_id, job.blob, received), True
        while more:
            parts, more = await asyncio.to_thread(batches.__next__)
            for part in parts:
                received += 1
                yield StreamResultsResponse(cursor=f"{seen}.{received}", part=part)
    yield StreamResultsResponse(cursor=f"{seen}.{received}", end=job.message)


def _batches(store: Store, job_id: str, blob: str, skip: int) -> Iterator[tuple[list[ResultPart], bool]]:
    """Parts, and whether more may follow. A small result takes one visit to a thread."""
    try:
        with store.blobs.open(blob) as file:
            skip_parts(file, skip)
            while True:
                start = file.tell()
                yield read_parts(file, _READ_BYTES), file.tell() - start >= _READ_BYTES
    except FileNotFoundError:
        raise not_found("job", job_id) from None
