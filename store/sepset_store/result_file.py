"""The stored form of a result: a header, then each part after its length."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

from sepset.errors import InternalError
from sepset.v1.jobs_pb2 import ResultPart

FORMAT = 1

_MAGIC = b"sepset result\n"
_NUMBER = struct.Struct("<I")


def write_parts(file: BinaryIO, parts: Iterable[ResultPart]) -> None:
    file.write(_MAGIC + _NUMBER.pack(FORMAT))
    for part in parts:
        encoded = part.SerializeToString()
        file.write(_NUMBER.pack(len(encoded)))
        file.write(encoded)


def skip_parts(file: BinaryIO, count: int) -> None:
    """Go past the header and the first `count` parts."""
    if file.read(len(_MAGIC) + _NUMBER.size) != _MAGIC + _NUMBER.pack(FORMAT):
        raise InternalError("This result is damaged, or was stored by a newer sepset than the server runs.")
    for _ in range(count):
        if not (length := file.read(_NUMBER.size)):
            return
        file.seek(_NUMBER.unpack(length)[0], 1)


def read_parts(file: BinaryIO, size: int) -> list[ResultPart]:
    """The next parts, about `size` bytes of them. Empty at the end."""
    parts: list[ResultPart] = []
    stop = file.tell() + size
    while file.tell() < stop and (length := file.read(_NUMBER.size)):
        parts.append(ResultPart.FromString(file.read(_NUMBER.unpack(length)[0])))
    return parts
