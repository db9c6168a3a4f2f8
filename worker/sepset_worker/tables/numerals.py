"""Reads a column's text as numbers."""

import numpy as np

from sepset_engine.arrays import Floats
from sepset_worker.tables.cells import Labels, Numbers, Sheet
from sepset_worker.tables.spelling import (
    MISSING_NUMBERS,
    decimal_mark,
    is_ambiguous,
    parse_number,
    quoted,
    tidy,
)

FEW_LEVELS = 11  # a scale from 0 to 10
UNITS = "%$€£¥"
AMBIGUOUS = "may have a decimal mark or a thousands separator. Give `decimal` as '.' or ','."


class Numerals:
    """For each spelling of a column: its tidy text, its count, and its number (NaN if missing or a word).

    `first_row` is where the labels start in the table, if they are only a batch of it.
    """

    def __init__(self, labels: Labels, name: str, sheet: Sheet, first_row: int = 0) -> None:
        self._labels, self._name, self._sheet, self._first_row = labels, name, sheet, first_row
        self.texts = ["" if text in sheet.missing else text for text in map(tidy, labels.spellings)]
        self.counts = np.bincount(labels.codes, minlength=len(self.texts))
        self._bare = _without_unit(["" if text.lower() in MISSING_NUMBERS else text for text in self.texts])
        self._decimal = sheet.options.decimal or decimal_mark(self._bare) or sheet.decimal
        numbers = [parse_number(text, self._decimal) if text else np.nan for text in self._bare]
        self._words = np.array([number is None for number in numbers], bool) & (self.counts > 0)
        self.values = np.array(numbers, np.float64)

    @property
    def has_words(self) -> bool:
        return bool(self._words.any())

    @property
    def is_number_column(self) -> bool:
        """Whether numbers are meant, so that any word among them is a mistake."""
        numeric = ~np.isnan(self.values) & (self.counts > 0)
        if not self.has_words:
            return bool(numeric.any())
        word_counts, number_counts = self.counts[self._words], self.counts[numeric]
        share = word_counts.sum() / (word_counts.sum() + number_counts.sum())
        if share > 0.5 and len(number_counts) <= len(word_counts):
            return False
        are_answers = len(number_counts) <= FEW_LEVELS and share >= 0.05 and word_counts.min() > 1  # 1, 2, 3+
        are_codes = len(word_counts) > 20 and share >= 0.1  # 349909, A/5 21171
        return not (are_answers or are_codes)

    def floats(self) -> Floats:
        self._require_numbers()
        return self.values.take(self._labels.codes)

    def narrowest(self) -> Numbers:
        """The numbers, in single bytes if they fit, which are typed much faster."""
        present = np.where(self.counts > 0, self.values, 0)
        if not (np.abs(present) < 128).all() or (present % 1).any():
            return self.floats()
        self._require_numbers()
        return present.astype(np.int8).take(self._labels.codes)

    def _require_numbers(self) -> None:
        wrong = self._words
        problem = (
            "is not a number. Correct it, add it to `missing`, or make the column categorical in `types`."
        )
        if not self._decimal and not wrong.any():
            wrong = np.array(list(map(is_ambiguous, self._bare)), bool)
            problem = AMBIGUOUS
        if wrong.any():
            row = self._labels.first_row(wrong)
            text = quoted(self.texts[self._labels.codes[row]])
            raise self._sheet.cell_error(self._first_row + row, self._name, f"{text} {problem}")


def _without_unit(texts: list[str]) -> list[str]:
    """Drop a per cent or currency sign that every cell has."""
    first = next(filter(None, texts), "")
    for unit in UNITS:
        if unit in first and all(unit in text and text != unit for text in texts if text):
            return [text.replace(unit, "", 1).strip() for text in texts]
    return texts
