"""Runs a whole server: Redis if there is none, local workers and the front end."""

import asyncio
import os
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from sepset.errors import InvalidInputError
from sepset_server.children import Child
from sepset_server.front_end import front_end
from sepset_server.private_redis import private_redis
from sepset_store.accounts import Accounts, new_token
from sepset_store.limits import Limits
from sepset_store.store import Store

ADMINISTRATOR = "admin"


def launch(data: Path, listen: str, redis_url: str | None, workers: int | None) -> None:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Cannot make the data folder {data}: {error.strerror}.") from None
    # Until the front end is up, SIGTERM must unwind as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        children = []
        if redis_url is None:
            process, redis_url = stack.enter_context(private_redis(data))
            children.append(process)
        store = Store(data, redis_url)
        _admit_administrator(store.accounts, data / "admin.token")
        if workers != 0:
            command = [sys.executable, "-m", "sepset", "worker", "--data", str(data)]
            command += ["--workers", str(workers)] if workers else []
            # The URL may hold a password, which a command line would show to every user of the host.
            children.append(stack.enter_context(Child("The worker", command, 2, {"SEPSET_REDIS": redis_url})))
        asyncio.run(_serve(store, listen, data, children))


def _admit_administrator(accounts: Accounts, path: Path) -> None:
    if not path.exists():
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(new_token() + "\n")
    accounts.set_token(ADMINISTRATOR, path.read_text().strip())


async def _serve(store: Store, listen: str, data: Path, children: list[Child]) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with front_end(store, Limits(), listen) as port:
        click.echo(f"sepset is listening on {listen.rpartition(':')[0]}:{port}")
        click.echo(f"The administrator's token is in {data / 'admin.token'}")
        while not stopping.is_set():
            for child in children:
                child.keep_running()
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), 0.5)
