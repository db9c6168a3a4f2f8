"""Gathers a column of text batch by batch, in about the memory that its typed values will take."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sepset_engine.arrays import Floats
from sepset_worker.tables.arrow_buffers import to_numpy, to_strings
from sepset_worker.tables.cells import DATES, Cells, Labels, Sheet, Unusable
from sepset_worker.tables.numerals import Numerals
from sepset_worker.tables.spelling import are_dates

MANY_SPELLINGS = 256
MAX_SPELLINGS = np.iinfo(np.int16).max
# Arrow parses only decimal points. A mark that needs a closer look becomes a character that it refuses.
MARKS_FOR_ARROW = {",": bytes.maketrans(b",.", b".!"), "": bytes.maketrans(b",.", b"!!")}


class TextColumn:
    """Holds int16 codes of spellings until there are many; then float64, if they are numbers."""

    def __init__(self, name: str, sheet: Sheet) -> None:
        self._name, self._sheet = name, sheet
        self._content = (
            bytearray()
        )  # grows in place, where a list of batches would be held twice to be joined
        self._codes: dict[str, int] = {}
        self._rows = 0
        self._holds_numbers = False
        self._stays_text = sheet.is_discrete(name)
        self._unusable: Unusable | None = None

    @property
    def nbytes(self) -> int:
        return len(self._content)

    def add_texts(self, texts: Sequence[str]) -> None:
        self.add(to_strings(texts, self._sheet.nulls))

    def add(self, strings: pa.Array) -> None:
        if self._unusable or not len(strings):
            return
        looks_varied = not (self._rows or self._stays_text) and len(strings.slice(0, 64).unique()) > 24
        if (self._holds_numbers or looks_varied) and (numbers := self._plain_numbers(strings)) is not None:
            self._holds_numbers = True
            self._content += numbers.data
        elif self._holds_numbers:
            self._content += Numerals(_encode(strings), self._name, self._sheet, self._rows).floats().data
        else:
            self._add_labels(_encode(strings))
        self._rows += len(strings)

    def cells(self) -> Cells:
        if self._holds_numbers:
            return np.frombuffer(self._content, np.float64)
        return self._unusable or Labels(np.frombuffer(self._content, np.int16), list(self._codes))

    def _add_labels(self, batch: Labels) -> None:
        known = self._codes
        recoding = [known.setdefault(spelling, len(known)) for spelling in batch.spellings]
        if len(known) > MANY_SPELLINGS and not self._stays_text:
            codes = np.concatenate([np.frombuffer(self._content, np.int16), np.take(recoding, batch.codes)])
            numerals = Numerals(Labels(codes, list(known)), self._name, self._sheet)
            if numerals.is_number_column:
                self._content, self._codes, self._holds_numbers = bytearray(numerals.floats().data), {}, True
                return
            self._stays_text = True
        if len(known) > MAX_SPELLINGS:
            many = f"it holds over {MAX_SPELLINGS:,} different texts, like an id or free text"
            self._unusable = Unusable(DATES if are_dates(list(known)[:MANY_SPELLINGS]) else many)
            self._content, self._codes = bytearray(), {}
        else:
            self._content += np.array(recoding, np.int16).take(batch.codes).data

    def _plain_numbers(self, strings: pa.Array) -> Floats | None:
        validity, offsets, characters = strings.buffers()
        content = characters.to_pybytes() if characters else b""
        if self._sheet.decimal in MARKS_FOR_ARROW:
            respelt = pa.py_buffer(content.translate(MARKS_FOR_ARROW[self._sheet.decimal]))
            buffers = [validity, offsets, respelt]
            strings = pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)
        if b" " in content:
            strings = pc.ascii_trim_whitespace(strings)
        try:
            return to_numpy(strings.cast(pa.float64()), np.float64)
        except pa.ArrowInvalid:
            return None


def _encode(strings: pa.Array) -> Labels:
    encoded = strings.dictionary_encode("encode")
    spellings = [spelling or "" for spelling in encoded.dictionary.to_pylist()]
    return Labels(to_numpy(encoded.indices, np.int32), spellings)


def cells_of_texts(texts: Sequence[str], name: str, sheet: Sheet) -> Cells:
    column = TextColumn(name, sheet)
    column.add_texts(texts)
    return column.cells()
