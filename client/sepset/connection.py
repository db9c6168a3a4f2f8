"""Chooses the transport."""

import os
from importlib.metadata import entry_points

from sepset.client import Client
from sepset.errors import UnavailableError

DEFAULT_PORT = 7411


def connect(address: str | None = None, token: str | None = None, *, patience: float = 120) -> Client:
    """Open a client for the server at HOST[:PORT], or, for "embedded", one that runs jobs in this process.

    The defaults are SEPSET_SERVER (else embedded) and SEPSET_TOKEN. If the server goes away, calls are
    retried for `patience` seconds.
    """
    address = address or os.environ.get("SEPSET_SERVER") or "embedded"
    if address == "embedded":
        for entry in entry_points(group="sepset.transports", name="embedded"):
            return Client(entry.load()())
        raise UnavailableError(
            "Only the client is installed, so jobs cannot run here. Give a server's address "
            "(--server or SEPSET_SERVER), or install the full sepset package in place of sepset-client."
        )

    from sepset.remote import RemoteTransport, check_token

    if not address.rpartition(":")[2].isdigit():
        address = f"{address}:{DEFAULT_PORT}"
    return Client(
        RemoteTransport(address, check_token(token or os.environ.get("SEPSET_TOKEN", "")), patience)
    )
