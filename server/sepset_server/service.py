"""The RPCs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import wraps
from typing import Any

import grpc

from sepset.errors import InvalidInputError, SepsetError
from sepset.v1 import datasets_pb2, jobs_pb2
from sepset_server.authentication import caller
from sepset_server.changes import Changes
from sepset_server.streaming import stream_events
from sepset_server.uploading import receive_upload
from sepset_store.limits import Limits
from sepset_store.store import Store
from sepset_store.wakeups import wake

logger = logging.getLogger(__name__)

_MAX_REQUEST_ID = 200


def _rpc(method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """Gives each failure its status code, and keeps the details of a fault in the server's log."""

    @wraps(method)
    async def answer(service: "Service", request: Any, context: Any) -> Any:
        try:
            return await method(service, request, context)
        except SepsetError as error:
            await context.abort(grpc.StatusCode[error.status], str(error))
        except Exception:
            if context.cancelled() or context.done():
                raise
            logger.exception("%s failed", method.__name__)
            await context.abort(grpc.StatusCode.INTERNAL, "The server failed. Its log has the details.")

    return answer


class Service:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store = store
        self._ledger = store.ledger
        self._limits = limits
        self._changes = Changes(store.redis)

    @_rpc
    async def Upload(
        self, steps: AsyncIterator[datasets_pb2.UploadRequest], context: Any
    ) -> datasets_pb2.Dataset:
        return await receive_upload(self._store, self._limits, caller.get(), aiter(steps))

    @_rpc
    async def GetDataset(self, request: datasets_pb2.GetDatasetRequest, context: Any) -> datasets_pb2.Dataset:
        return (await asyncio.to_thread(self._ledger.dataset, caller.get(), request.id)).message

    @_rpc
    async def SubmitJob(self, request: jobs_pb2.SubmitJobRequest, context: Any) -> jobs_pb2.Job:
        if len(request.request_id) > _MAX_REQUEST_ID:
            raise InvalidInputError(f"A job's key has at most {_MAX_REQUEST_ID} characters.")
        job = await asyncio.to_thread(self._ledger.submit, caller.get(), request.spec, request.request_id)
        asyncio.get_running_loop().run_in_executor(None, wake, self._store.celery)
        return job.message

    @_rpc
    async def GetJob(self, request: jobs_pb2.GetJobRequest, context: Any) -> jobs_pb2.Job:
        return (await asyncio.to_thread(self._ledger.job, caller.get(), request.id)).message

    @_rpc
    async def ListJobs(self, request: jobs_pb2.ListJobsRequest, context: Any) -> jobs_pb2.ListJobsResponse:
        token, size = request.page_token, min(request.page_size or 100, 1000)
        if token and not (token.isdecimal() and len(token) < 15):
            raise InvalidInputError("The page token is not one that this server gave.")
        jobs = await asyncio.to_thread(
            self._ledger.jobs, caller.get(), int(token) if token else None, size + 1
        )
        return jobs_pb2.ListJobsResponse(
            jobs=[job.message for job in jobs[:size]],
            next_page_token=str(jobs[size - 1].number) if len(jobs) > size else "",
        )

    @_rpc
    async def CancelJob(self, request: jobs_pb2.CancelJobRequest, context: Any) -> jobs_pb2.Job:
        return (await asyncio.to_thread(self._ledger.cancel, caller.get(), request.id)).message

    @_rpc
    async def StreamResults(self, request: jobs_pb2.StreamResultsRequest, context: Any) -> None:
        async for event in stream_events(
            self._store, self._changes, caller.get(), request.id, request.cursor
        ):
            if event is None:
                await context.send_initial_metadata([("sepset-job", request.id)])
            else:
                await context.write(event)
