"""Opens the ledger and the blobs, and checks that they belong together."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from sepset.errors import InvalidInputError
from sepset_store.accounts import Accounts
from sepset_store.blobs import Blobs
from sepset_store.ledger import Ledger
from sepset_store.script import Script
from sepset_store.tasks import Tasks
from sepset_store.wakeups import celery_app

FORMAT = 1

_MARKER = "format.json"


class Store:
    def __init__(self, data: Path, redis_url: str) -> None:
        script = Script(redis_url)
        self.redis = script.redis
        self.ledger = Ledger(script)
        self.tasks = Tasks(script)
        self.accounts = Accounts(script)
        self.blobs = Blobs(data / "blobs")
        self.celery = celery_app(redis_url)
        _check_deployment(script, self.blobs)


def _check_deployment(script: Script, blobs: Blobs) -> None:
    try:
        marker = json.loads(blobs.read(_MARKER))
    except FileNotFoundError:
        marker = None
    else:
        _check_format(marker["format"], "blobs")

    proposed = marker["id"] if marker else secrets.token_hex(8)
    deployment = script("open", format=FORMAT, id=proposed)
    _check_format(int(deployment["format"]), "records in Redis")
    if deployment["id"] != proposed:
        raise InvalidInputError(
            "This Redis belongs to a server whose blobs are somewhere else. Give that server's --data."
        )
    if marker is None:
        with suppress(FileExistsError), blobs.create(_MARKER) as file:
            file.write(json.dumps({"format": FORMAT, "id": proposed}).encode())


def _check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise InvalidInputError(
            f"The {what} are in format {found}, and this sepset reads up to {FORMAT}. Upgrade sepset."
        )
