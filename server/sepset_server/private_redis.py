"""A Redis of the server's own, on a socket in the data folder."""

import fcntl
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sepset.errors import ConflictError, UnavailableError
from sepset_server.children import Child

_SETTINGS = (
    "--port 0 --unixsocketperm 700 --appendonly yes --appendfsync always --maxmemory-policy noeviction"
)
_MAX_SOCKET_PATH = 100
_INSTALL_COMMANDS = {
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "brew": "brew install redis",
    "pacman": "sudo pacman -S valkey",
    "conda": "conda install -c conda-forge redis-server",
}


@contextmanager
def private_redis(data: Path) -> Iterator[tuple[Child, str]]:
    """Gives the process and its URL."""
    program, folder = _find_program(), data / "redis"
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(f"Another `sepset serve` is using {data}.") from None
        socket = _short_path(data, stack) / "redis.sock"
        client = stack.enter_context(redis.Redis(unix_socket_path=str(socket), retry=Retry(NoBackoff(), 0)))
        # One left by a server that was killed must not share the files with the new one.
        with suppress(redis.ConnectionError):
            client.shutdown()

        log = folder / "redis.log"
        paths = ["--dir", str(folder), "--unixsocket", str(socket), "--logfile", str(log)]
        process = stack.enter_context(Child("Redis", [program, *_SETTINGS.split(), "--save", "", *paths], 60))
        while not _answers(client):
            if not process.running:
                raise UnavailableError(f"Redis did not start. {log} says why.")
            time.sleep(0.02)
        yield process, f"unix://{socket}"


def _find_program() -> str:
    if program := shutil.which("redis-server") or shutil.which("valkey-server"):
        return program
    usual = _INSTALL_COMMANDS["brew" if sys.platform == "darwin" else "apt-get"]
    command = next((command for tool, command in _INSTALL_COMMANDS.items() if shutil.which(tool)), usual)
    raise UnavailableError(
        f"Redis is not installed. Give the URL of one with --redis, or run:\n\n  {command}"
    )


def _short_path(folder: Path, stack: ExitStack) -> Path:
    """A way to the folder that is short enough for a socket's name, and plain enough for a URL."""
    path = str(folder / "redis.sock")
    if len(path) <= _MAX_SOCKET_PATH and path.isascii() and not set(path) & set(" %?#"):
        return folder
    link = Path(stack.enter_context(TemporaryDirectory(prefix="sepset-")), "data")
    link.symlink_to(folder)
    return link


def _answers(client: redis.Redis) -> bool:
    try:
        return bool(client.ping())
    except redis.ConnectionError:
        return False
