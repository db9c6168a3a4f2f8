"""The gRPC transport. Every call is safe to repeat, so each is retried while the server is away."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar

import grpc

from sepset.errors import InternalError, InvalidInputError, SepsetError, UnavailableError
from sepset.transport import CHUNK_BYTES, Event
from sepset.v1 import datasets_pb2, jobs_pb2
from sepset.v1.datasets_pb2 import UploadRequest
from sepset.v1.service_pb2_grpc import SepsetStub

Reply = TypeVar("Reply")

_CALL_SECONDS = 30
_RETRY_SECONDS = 0.25
_TRANSIENT = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED}
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Pings notice a server that vanished in the middle of a long, quiet job.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Or a new client would wait out the back-off of an old one.
    ("grpc.use_local_subchannel_pool", 1),
]


class RemoteTransport:
    def __init__(self, address: str, token: str, patience: float) -> None:
        self._address = address
        self._patience = patience
        self._metadata = (("authorization", f"Bearer {token}"),)
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._stub = SepsetStub(self._channel)
        self._answered = False
        self._away_since: float | None = None

    def upload(self, file_name: str, file: IO[bytes]) -> datasets_pb2.Dataset:
        return self._retry(lambda: self._stub.Upload(_upload_steps(file_name, file), metadata=self._metadata))

    def get_dataset(self, id: str) -> datasets_pb2.Dataset:
        return self._call(self._stub.GetDataset, datasets_pb2.GetDatasetRequest(id=id))

    def submit(self, spec: jobs_pb2.JobSpec, key: str | None) -> jobs_pb2.Job:
        request = jobs_pb2.SubmitJobRequest(spec=spec, request_id=key or secrets.token_hex(16))
        return self._call(self._stub.SubmitJob, request)

    def get_job(self, id: str) -> jobs_pb2.Job:
        return self._call(self._stub.GetJob, jobs_pb2.GetJobRequest(id=id))

    def list_jobs(self) -> Iterator[jobs_pb2.Job]:
        request = jobs_pb2.ListJobsRequest()
        while True:
            page = self._call(self._stub.ListJobs, request)
            yield from page.jobs
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def cancel(self, id: str) -> jobs_pb2.Job:
        return self._call(self._stub.CancelJob, jobs_pb2.CancelJobRequest(id=id))

    def events(self, id: str) -> Iterator[Event]:
        request = jobs_pb2.StreamResultsRequest(id=id)
        while True:
            stream = self._stub.StreamResults(request, metadata=self._metadata)
            try:
                # The server sends its headers at once, so a quiet job still counts as an answer.
                if stream.initial_metadata():
                    self._note_answer()
                for response in stream:
                    request.cursor = response.cursor
                    yield getattr(response, str(response.WhichOneof("event")))
                    if response.HasField("end"):
                        return
            except grpc.RpcError as error:
                self._wait_or_raise(error)
            finally:
                stream.cancel()

    def close(self) -> None:
        self._channel.close()

    def _call(self, method: "grpc.UnaryUnaryMultiCallable[Any, Reply]", request: Any) -> Reply:
        return self._retry(lambda: method(request, metadata=self._metadata, timeout=_CALL_SECONDS))

    def _retry(self, attempt: Callable[[], Reply]) -> Reply:
        while True:
            try:
                reply = attempt()
            except grpc.RpcError as error:
                self._wait_or_raise(error)
            else:
                self._note_answer()
                return reply

    def _note_answer(self) -> None:
        self._answered, self._away_since = True, None

    def _wait_or_raise(self, error: grpc.RpcError) -> None:
        if error.code() not in _TRANSIENT:
            kinds = {kind.status: kind for kind in SepsetError.__subclasses__()}
            raise kinds.get(error.code().name, InternalError)(error.details()) from None
        self._away_since = self._away_since or time.monotonic()
        # An address that never answered is more likely mistyped than restarting.
        if time.monotonic() - self._away_since > (
            self._patience if self._answered else min(self._patience, 1)
        ):
            self._away_since = None
            raise UnavailableError(
                f"No sepset server answers at {self._address}. Is `sepset serve` running there? "
                f"({error.details()})"
            ) from None
        time.sleep(_RETRY_SECONDS)


def check_token(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInputError("The token has characters that no token has. Copy it again.")
    return token


def _upload_steps(file_name: str, file: IO[bytes]) -> Iterator[UploadRequest]:
    yield UploadRequest(file_name=file_name)
    digest, size = hashlib.sha256(), 0
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        digest.update(chunk)
        size += len(chunk)
        yield UploadRequest(chunk=chunk)
    yield UploadRequest(end=UploadRequest.End(size=size, sha256=digest.hexdigest()))
