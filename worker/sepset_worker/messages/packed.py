"""Arrays into repeated fields, by way of the wire format. Protobuf takes far longer over a list."""

from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

Filled = TypeVar("Filled", bound=Message)

_LENGTH_DELIMITED = 2


def fill(message: Filled, **arrays: NDArray[Any]) -> Filled:
    """Append to fields of doubles, or of unsigned integers."""
    for name, array in arrays.items():
        field = message.DESCRIPTOR.fields_by_name[name]
        data = (
            array.astype("<f8", copy=False).tobytes() if field.type == field.TYPE_DOUBLE else _varints(array)
        )
        tag = field.number << 3 | _LENGTH_DELIMITED
        message.MergeFromString(_varints(np.array([tag, len(data)])) + data)
    return message


def _varints(numbers: NDArray[Any]) -> bytes:
    """All as long as the longest, which parsers accept."""
    length = max(1, -(-int(numbers.max(initial=0)).bit_length() // 7))
    groups = np.empty((len(numbers), length), np.uint8)
    for place in range(length):
        group = (numbers >> 7 * place).astype(np.uint8)
        groups[:, place] = group | 0x80 if place < length - 1 else group
    return groups.tobytes()
