"""Receives an upload. It becomes a data set only once it is whole, verified and on stable storage."""

import asyncio
import errno
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

from sepset.errors import InvalidInputError, LimitError
from sepset.specs import new_dataset_id
from sepset.v1.datasets_pb2 import Dataset, UploadRequest
from sepset_store.limits import Limits
from sepset_store.records import NewDataset
from sepset_store.store import Store

_MAX_NAME = 255
_IDLE_SECONDS = 3600


async def receive_upload(
    store: Store, limits: Limits, user: str, steps: AsyncIterator[UploadRequest]
) -> Dataset:
    first = await anext(steps, UploadRequest())
    if not 0 < len(first.file_name) <= _MAX_NAME:
        raise InvalidInputError(f"An upload starts with a file_name of 1 to {_MAX_NAME} characters.")
    try:
        with ExitStack() as open_files:
            upload = await asyncio.to_thread(_Upload, store, limits, open_files)
            async for step in steps:
                if step.HasField("end"):
                    return await asyncio.to_thread(upload.commit, user, first.file_name, step.end)
                await asyncio.to_thread(upload.write, step.chunk)
            # The stream ends in just this way when the client dies.
            raise InvalidInputError("The upload was cut short: it ended without its size and digest.")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise LimitError("The server's disk is full, so the upload was not stored.") from error
        raise


class _Upload:
    def __init__(self, store: Store, limits: Limits, open_files: ExitStack) -> None:
        self._store = store
        self._limits = limits
        self._open_files = open_files
        self._id = new_dataset_id()
        self._digest = hashlib.sha256()
        self._size = 0
        self._reserve()
        self._file = open_files.enter_context(store.blobs.create(self._id))

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > self._limits.upload_bytes:
            raise LimitError(
                f"The file is larger than the server's limit of {self._limits.upload_bytes:,} bytes."
            )
        if time.monotonic() - self._reserved > _IDLE_SECONDS / 10:
            self._reserve()
        self._digest.update(chunk)
        self._file.write(chunk)

    def commit(self, user: str, file_name: str, end: UploadRequest.End) -> Dataset:
        if end.size != self._size:
            raise InvalidInputError(
                f"The upload was cut short or padded: {self._size} of {end.size} bytes came."
            )
        if end.sha256.lower() != self._digest.hexdigest():
            raise InvalidInputError("The upload was damaged: its SHA-256 is not the one that was declared.")
        self._open_files.close()
        dataset = NewDataset(self._id, file_name, self._size, self._digest.hexdigest(), blob=self._id)
        return self._store.ledger.commit_dataset(user, dataset).message

    def _reserve(self) -> None:
        self._store.ledger.reserve_blob(self._id, _IDLE_SECONDS)
        self._reserved = time.monotonic()
