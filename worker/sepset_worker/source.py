"""An upload, as a reader sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class Source:
    """`name` is the file's name as the user had it: a hint at the format, never a path to open.

    `open()` gives the bytes as they were uploaded, seekable. `digest` is their SHA-256, in hex.
    `max_bytes` limits their size once decompressed, and `max_columns` the width of a table.
    """

    name: str
    size: int
    digest: str
    open: Callable[[], BinaryIO]
    max_bytes: int = 8 << 30
    max_columns: int = 200_000
