"""Every call but the health check needs a token."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import grpc

from sepset.errors import AuthenticationError, SepsetError
from sepset_store.accounts import Accounts

caller: ContextVar[str] = ContextVar("caller")

_OPEN_SERVICE = "/grpc.health.v1.Health/"


class Authentication(grpc.aio.ServerInterceptor):
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], call: grpc.HandlerCallDetails
    ) -> Any:
        if not call.method.startswith(_OPEN_SERVICE):
            try:
                caller.set(await self._identify(str(dict(call.invocation_metadata).get("authorization", ""))))
            except SepsetError as error:
                return _refusal(error)
        return await continuation(call)

    async def _identify(self, authorization: str) -> str:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise AuthenticationError(
                "The server needs a token: give --token or set SEPSET_TOKEN. "
                "The first one is in admin.token, in the server's data folder."
            )
        user = await asyncio.to_thread(self._accounts.owner_of, token)
        if user is None:
            raise AuthenticationError("The server does not know this token. It may be mistyped or revoked.")
        return user


def _refusal(error: SepsetError) -> Any:
    async def refuse(requests: Any, context: Any) -> None:
        await context.abort(grpc.StatusCode[error.status], str(error))

    return grpc.stream_stream_rpc_method_handler(refuse)
