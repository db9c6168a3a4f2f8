"""Moves arrays between Arrow and NumPy through their buffers.

pyarrow's own conversions import pandas where it is installed, which takes longer than a small job.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepset_engine.arrays import Bools, offsets_of


def to_numpy(array: pa.Array, dtype: Any, null: float = np.nan) -> NDArray[Any]:
    """The values of an array of `dtype`, with `null` in place of nulls."""
    if array.null_count == len(array):
        return np.full(len(array), null)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(validity(array), values, null) if array.null_count else values


def validity(array: pa.Array) -> Bools:
    """Which cells are not null, in an array that has nulls."""
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little").view(bool)[skipped:]


def to_strings(texts: Sequence[str], nulls: Collection[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    valid = np.packbits(np.array([text not in nulls for text in texts], bool), bitorder="little")
    buffers = map(pa.py_buffer, (valid, offsets, b"".join(encoded)))
    return pa.Array.from_buffers(pa.large_string(), len(encoded), list(buffers))
