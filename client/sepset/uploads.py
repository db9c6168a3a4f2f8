"""Turns what a user holds into a file to upload. Parsing it is the worker's job."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from sepset.errors import InvalidInputError

_IN_MEMORY_BYTES = 32 << 20


@contextmanager
def as_file(data: Any) -> Iterator[tuple[str, IO[bytes]]]:
    """A name and a seekable file, so that a broken upload can start again."""
    if isinstance(data, str | os.PathLike):
        with _open(Path(data).expanduser()) as file:
            if file.seekable():
                yield Path(data).name, file
            else:
                with as_file(file) as copy:
                    yield copy
        return
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        yield _write(data, spool), spool


def _open(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InvalidInputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


def _write(data: Any, file: IO[bytes]) -> str:
    if isinstance(data, np.ndarray):
        if data.ndim != 2:
            raise InvalidInputError(f"A table has rows and columns, but this array's shape is {data.shape}.")
        if data.dtype.kind in "biuf" and not np.ma.isMaskedArray(data):
            np.save(file, data, allow_pickle=False)
            return "array.npy"
        data = {str(index): column for index, column in enumerate(data.T)}
    if isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
        _write_arrow(data, file)
        return "frame.arrows"
    if hasattr(type(data), "read"):
        copyfileobj(data, file)
        return "stream"
    raise InvalidInputError(
        f"Cannot upload a {type(data).__name__}. Give a path, an array, a data frame or a dict of columns."
    )


def _write_arrow(frame: Any, file: IO[bytes]) -> None:
    import pyarrow as pa

    try:
        if isinstance(frame, Mapping):
            frame = pa.table({str(name): pa.array(cells, from_pandas=True) for name, cells in frame.items()})
        batches = pa.RecordBatchReader.from_stream(frame)
        with pa.ipc.new_stream(file, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InvalidInputError(f"Cannot read the data frame: {'; '.join(map(str, error.args))}") from None
