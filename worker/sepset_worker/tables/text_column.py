"""Gathers columns of text batch by batch, in about the memory that their typed values will take."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepset_engine.arrays import Floats
from sepset_engine.table import MISSING
from sepset_worker.tables.cells import DATES, Cells, Labels, Sheet, Unusable
from sepset_worker.tables.numerals import Numerals, are_many_words
from sepset_worker.tables.scanning import recode
from sepset_worker.tables.spelling import are_dates, number_label
from sepset_worker.tables.text_batch import NEVER, TextBatch

FEW_SPELLINGS = 16  # a scale has no more, with those for a missing cell
MANY_SPELLINGS = 256
MAX_SPELLINGS = np.iinfo(np.int16).max

Piece = tuple["TextColumn", Floats | Labels]


class TextColumn:
    """Holds int16 codes of spellings until there are many; then float64, if they are numbers.

    `position` is its place in the rows of a batch.
    """

    def __init__(self, name: str, position: int, sheet: Sheet) -> None:
        self._name, self.position, self._sheet = name, position, sheet
        self._hold_labels()
        self._learn(sheet.states.get(name) or ())
        self.unusable: Unusable | None = None

    def _hold_labels(self) -> None:
        self._values: NDArray[Any] = np.empty(0, np.int16)
        self._rows, self._codes, self._counts = 0, {"": MISSING}, [0]
        self._holds_numbers = False
        self.patience = NEVER if self._sheet.is_discrete(self._name) else FEW_SPELLINGS

    @property
    def nbytes(self) -> int:
        return self._rows * self._values.itemsize

    def add(self, piece: Floats | Labels, batch: TextBatch, expected_rows: int) -> None:
        if self.unusable:
            return
        if not (isinstance(piece, Labels) or self._turns_to_numbers()):
            [piece] = batch.read([self.position], [NEVER], self._sheet)
        if not isinstance(piece, Labels):
            self._extend(batch.rows, expected_rows)[:] = piece
            return
        if self._holds_numbers:
            numerals = Numerals(piece, self._name, self._sheet, self._rows)
            if not (numerals.has_words and self._turns_to_labels()):
                numbers = numerals.floats()
                self._extend(batch.rows, expected_rows)[:] = numbers
                return
        self._add_labels(piece, expected_rows)

    def cells(self) -> Cells:
        values = self._values[: self._rows]
        return self.unusable or (values if self._holds_numbers else self._labels(values))

    def _labels(self, codes: NDArray[Any]) -> Labels:
        null, *spellings = self._codes
        return Labels(codes, [*spellings, null], counted=self._counts)

    def _numerals(self, codes: NDArray[Any]) -> Numerals:
        return Numerals(self._labels(codes), self._name, self._sheet)

    def _turns_to_numbers(self) -> bool:
        if self._holds_numbers or self.patience == NEVER:
            return self._holds_numbers
        if not self._rows:
            self._hold_numbers(np.empty(0))
        elif not (numerals := self._numerals(self._values[: self._rows])).has_words:
            self._hold_numbers(numerals.floats())
        return self._holds_numbers

    def _turns_to_labels(self) -> bool:
        """In a sorted file, a few numbers may turn out to be the first of some codes."""
        levels, codes = np.unique(self._values[: self._rows], return_inverse=True)
        if len(levels) > MANY_SPELLINGS:
            return False
        mark = self._sheet.decimal or "."
        spellings = ["" if np.isnan(level) else number_label(level).replace(".", mark) for level in levels]
        self._hold_labels()
        self._add_labels(Labels(codes.astype(np.int32), spellings), len(codes))
        return True

    def _hold_numbers(self, numbers: Floats) -> None:
        self._values, self._rows, self._codes = numbers, len(numbers), {}
        self._holds_numbers, self.patience = True, 0

    def _learn(self, spellings: Iterable[str]) -> None:
        for spelling in spellings:
            if spelling not in self._codes:
                self._codes[spelling] = len(self._codes) - 1
                self._counts.insert(MISSING, 0)

    def _add_labels(self, piece: Labels, expected_rows: int) -> None:
        self._learn(sorted(piece.spellings))  # the likely order of the states, which saves recoding
        recoding = [self._codes[spelling] for spelling in piece.spellings]
        for code, count in zip(recoding, piece.counts, strict=True):
            self._counts[code] += count
        if len(self._codes) > MANY_SPELLINGS and self.patience != NEVER:
            codes = np.concatenate([self._values[: self._rows], np.take(recoding, piece.codes)])
            may_be_numbers = not are_many_words(self._labels(codes), self._sheet)
            if may_be_numbers and (numerals := self._numerals(codes)).is_number_column:
                self._hold_numbers(numerals.floats())
                return
            self.patience = NEVER
        if len(self._codes) <= MAX_SPELLINGS:
            recode(np.array(recoding, np.int16), piece.codes, self._extend(len(piece.codes), expected_rows))
        else:
            many = f"it holds over {MAX_SPELLINGS:,} different texts, like an id or free text"
            self.unusable = Unusable(DATES if are_dates(piece.spellings[:MANY_SPELLINGS]) else many)
            self._values, self._codes, self._rows = np.empty(0), {}, 0

    def _extend(self, rows: int, expected_rows: int) -> NDArray[Any]:
        """Room for more rows. A list of batches would be held twice to be joined."""
        start, self._rows = self._rows, self._rows + rows
        if self._rows > len(self._values):
            size = expected_rows if expected_rows >= self._rows else 2 * self._rows
            self._values, earlier = np.empty(size, self._values.dtype), self._values
            self._values[:start] = earlier[:start]
        return self._values[start : self._rows]


def read_pieces(batch: TextBatch, columns: Sequence[TextColumn], sheet: Sheet) -> list[Piece]:
    """Any thread may do this, ahead of `add`: an outdated `patience` changes no result."""
    wanted = [column for column in columns if not column.unusable]
    if not (wanted and batch.rows):
        return []
    pieces = batch.read([column.position for column in wanted], [column.patience for column in wanted], sheet)
    return list(zip(wanted, pieces, strict=True))


def cells_of_batches(batches: Iterable[TextBatch], name: str, sheet: Sheet) -> Cells:
    """One column, of `sheet.rows` rows."""
    column = TextColumn(name, 0, sheet)
    for batch in batches:
        for _, piece in read_pieces(batch, [column], sheet):
            column.add(piece, batch, sheet.rows)
    return column.cells()
