"""Users and their tokens. Only a token's digest is stored."""

import hashlib
import secrets

from sepset_store.script import Script


class Accounts:
    def __init__(self, script: Script) -> None:
        self._run = script

    def set_token(self, user: str, token: str) -> None:
        self._run("set_token", user=user, token=_digest(token))

    def owner_of(self, token: str) -> str | None:
        return self._run("token_owner", token=_digest(token)) or None


def new_token() -> str:
    # The prefix keeps a token from starting with "-", and lets secret scanners know it.
    return f"sepset_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    # A token is 256 random bits, so a fast hash is as safe as a slow one.
    return hashlib.sha256(token.encode()).hexdigest()
