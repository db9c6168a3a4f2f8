"""Every call but the health check needs a token, and counts against its user's rate."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import grpc

from sepset.errors import AuthenticationError, LimitError, SepsetError
from sepset_server.metrics import count_call
from sepset_store.accounts import Accounts

_OPEN_SERVICE = "/grpc.health.v1.Health/"
_UNKNOWN = "The server does not know this token. It may be mistyped or revoked."


@dataclass(frozen=True)
class Caller:
    name: str
    token: str = field(repr=False)

    def confirm(self, accounts: Accounts) -> None:
        """For a call that has lasted so long that its token may have been revoked."""
        if accounts.owner_of(self.token) != self.name:
            raise AuthenticationError(_UNKNOWN)


caller: ContextVar[Caller] = ContextVar("caller")


class Authentication(grpc.aio.ServerInterceptor):
    def __init__(self, accounts: Accounts, requests_per_second: int) -> None:
        self._accounts = accounts
        self._rate = requests_per_second
        self._paid_until: dict[str, float] = {}

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], call: grpc.HandlerCallDetails
    ) -> Any:
        if not call.method.startswith(_OPEN_SERVICE):
            try:
                known = await self._identify(str(dict(call.invocation_metadata).get("authorization", "")))
                self._charge(known.name)
            except SepsetError as error:
                count_call("refused", error.status, 0)
                return _refusal(error)
            caller.set(known)
        return await continuation(call)

    async def _identify(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise AuthenticationError(
                "The server needs a token: run `sepset login`, give --token or set SEPSET_TOKEN. "
                "The first one is in admin.token, in the server's data folder."
            )
        user = await asyncio.to_thread(self._accounts.owner_of, token)
        if user is None:
            raise AuthenticationError(_UNKNOWN)
        return Caller(user, token)

    def _charge(self, user: str) -> None:
        """A leaky bucket that holds two seconds' calls."""
        now = time.monotonic()
        paid_until = max(self._paid_until.get(user, now), now) + 1 / self._rate
        if paid_until > now + 2:
            raise LimitError(f"You are past the limit of {self._rate} calls a second. Slow down.")
        self._paid_until[user] = paid_until


def _refusal(error: SepsetError) -> Any:
    async def refuse(requests: Any, context: Any) -> None:
        await context.abort(grpc.StatusCode[error.status], str(error))

    return grpc.stream_stream_rpc_method_handler(refuse)
