"""The connection to Redis, and the one script through which the ledger changes."""

import json
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sepset.errors import ConflictError, InvalidInputError, SepsetError, UnavailableError
from sepset.specs import not_found

_FILES = ("prelude", "records", "queue", "jobs", "tasks", "accounts")
_DISPATCH = "return cjson.encode(op[ARGV[1]](cjson.decode(ARGV[2])))"


class Script:
    def __init__(self, url: str) -> None:
        try:
            # No retries: only the caller knows whether a call may be repeated.
            pool = redis.BlockingConnectionPool.from_url(
                url,
                max_connections=64,
                socket_timeout=10,
                socket_connect_timeout=2,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError as error:
            raise InvalidInputError(f"The Redis URL cannot be used: {error}") from None
        self.redis = redis.Redis(connection_pool=pool)
        sources = [(files("sepset_store") / "lua" / f"{name}.lua").read_text("utf-8") for name in _FILES]
        self._script = self.redis.register_script("\n".join([*sources, _DISPATCH]))

    def __call__(self, operation: str, /, **request: Any) -> Any:
        """An empty Lua list comes back as an empty dict, since Lua cannot tell them apart."""
        try:
            reply = json.loads(self._script(args=[operation, json.dumps(request)]))
        except redis.RedisError as error:
            raise UnavailableError(f"Redis cannot be used: {error}") from error
        if isinstance(reply, dict) and "refused" in reply:
            raise _refusal(reply["refused"], reply.get("detail", ""))
        return reply


def _refusal(reason: str, detail: str) -> SepsetError:
    return {
        "dataset": not_found("data set", detail),
        "job": not_found("job", detail),
        "conflict": ConflictError("That key was already used for a job with other input or options."),
        "abandoned": UnavailableError("The upload paused for too long and was discarded. Send it again."),
    }[reason]
