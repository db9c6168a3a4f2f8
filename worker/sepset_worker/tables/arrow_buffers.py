"""Moves arrays between Arrow and NumPy through their buffers.

pyarrow's own conversions import pandas where it is installed, which takes longer than a small job.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepset_engine.arrays import offsets_of


def to_numpy(array: pa.Array, dtype: Any, null: float = np.nan) -> NDArray[Any]:
    """The values of an array of `dtype`, with `null` in place of nulls."""
    if array.null_count == len(array):
        return np.full(len(array), null)
    validity, content = array.buffers()[:2]
    values = np.frombuffer(content, dtype, array.offset + len(array))[array.offset :]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little").view(bool)
    return np.where(valid[array.offset : array.offset + len(array)], values, null)


def to_strings(texts: Sequence[str], nulls: Collection[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    validity = np.packbits(np.array([text not in nulls for text in texts], bool), bitorder="little")
    buffers = map(pa.py_buffer, (validity, offsets, b"".join(encoded)))
    return pa.Array.from_buffers(pa.large_string(), len(encoded), list(buffers))
