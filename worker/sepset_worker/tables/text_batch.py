"""Some rows of text cells, with each column read as numbers or as codes."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from sepset_engine.arrays import Floats, offsets_of
from sepset_engine.control import format_bytes
from sepset_engine.errors import TooLargeError
from sepset_worker.tables.cells import Labels, Sheet
from sepset_worker.tables.scanning import NO_BYTE, PADDING, QUOTE, WORD, Bytes, Offsets, read_columns
from sepset_worker.tables.spelling import MISSING_NUMBERS

MAX_BYTES = 1 << 30
NEVER = MAX_BYTES  # a patience that no column outlasts
# Drawn afresh, so that no file can be made to collide in the hash table. It changes no result.
MULTIPLIER = np.uint64(secrets.randbits(64) | 1)
QUOTED = re.compile(r' *"((?:[^"]++|"")*+)"(.*)', re.DOTALL)


@dataclass(frozen=True, eq=False)
class TextBatch:
    """A cell lies between `befores` and `ends`, at its row * `stride` + its column's position.

    `content` ends in PADDING.
    """

    content: bytes
    befores: Offsets
    ends: Offsets
    rows: int
    stride: int = 1
    is_quoted: bool = False

    @classmethod
    def of_cells(cls, texts: Iterable[str], width: int) -> Self:
        """The cells come row by row."""
        cells = [text.encode(errors="replace") for text in texts]
        offsets = offsets_of(np.fromiter(map(len, cells), np.int64, len(cells))).astype(np.int32)
        content = b"".join([*cells, bytes(PADDING)])
        return cls(content, offsets[:-1] - 1, offsets[1:], len(cells) // width, width)

    def read(self, positions: Sequence[int], patience: Sequence[int], sheet: Sheet) -> list[Floats | Labels]:
        """A column with more spellings than its `patience` comes as numbers, if they are plainly written."""
        if len(self.content) > MAX_BYTES:
            raise TooLargeError(
                f"{sheet.source.name} has a column of text over the limit of {format_bytes(MAX_BYTES)}."
            )
        shape = len(positions), self.rows
        numbers, codes = np.empty(shape), np.empty(shape, np.int32)
        spellings, runs = np.empty((codes.size, 3), np.int32), np.zeros((len(positions), 2), np.int32)
        read_columns(
            np.frombuffer(self.content, np.uint8),
            np.ndarray(len(self.content) - WORD, "<u8", self.content, strides=(1,)),
            self.befores,
            self.ends,
            self.stride,
            np.array(positions, np.int32),
            np.array(patience, np.int32),
            _packed(sheet.nulls | MISSING_NUMBERS),
            ord(sheet.decimal) if sheet.decimal else NO_BYTE,
            QUOTE if self.is_quoted else NO_BYTE,
            MULTIPLIER,
            np.full(max(2 << self.rows.bit_length(), 1 << 14), -1, np.int32),
            numbers,
            codes,
            spellings,
            runs,
        )
        next_numbers, next_codes = iter(numbers), iter(codes)
        spell = cache(partial(self._spell, sheet.nulls))

        def labels(first: int, last: int) -> Labels:
            listed = spellings[first:last].tolist()
            texts = [spell(self.content[start : start + size]) for start, size, _ in listed]
            return Labels(next(next_codes), texts, counted=[count for _, _, count in listed])

        return [labels(first, last) if last else next(next_numbers) for first, last in runs.tolist()]

    def _spell(self, nulls: frozenset[str], cell: bytes) -> str:
        text = cell.decode()
        if self.is_quoted and (quoted := QUOTED.match(text)):
            text = quoted[1].replace('""', '"') + quoted[2]
        return "" if text in nulls else text


def _packed(nulls: frozenset[str]) -> Bytes:
    spellings = sorted((null.encode() for null in nulls), key=len)
    packed = b"".join(bytes([len(null)]) + null for null in spellings if len(null) < 256)
    return np.frombuffer(packed, np.uint8)
