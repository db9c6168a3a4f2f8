"""The socket of a server's private Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_MAX_PATH = 100


@contextmanager
def private_socket(data: Path) -> Iterator[Path]:
    """A way to DATA/redis.sock that is short enough for a socket's name, and plain enough for a URL."""
    path = str(data / "redis.sock")
    if len(path) <= _MAX_PATH and path.isascii() and not set(path) & set(" %?#"):
        yield Path(path)
        return
    with TemporaryDirectory(prefix="sepset-") as folder:
        Path(folder, "data").symlink_to(data)
        yield Path(folder, "data", "redis.sock")
