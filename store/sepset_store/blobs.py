"""Uploads and results. A blob is written once, under a new name, and unseen until the ledger points at it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def open(self, blob: str) -> BinaryIO:
        return (self._folder / blob).open("rb")

    def read(self, blob: str) -> bytes:
        with self.open(blob) as file:
            return file.read()

    @contextmanager
    def create(self, blob: str) -> Iterator[BinaryIO]:
        """The blob is on stable storage when this ends, or removed if it ends in an error."""
        try:
            with (self._folder / blob).open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        except FileExistsError:
            raise
        except BaseException:
            with suppress(OSError):
                self.delete(blob)
            raise
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def delete(self, blob: str) -> None:
        (self._folder / blob).unlink(missing_ok=True)
