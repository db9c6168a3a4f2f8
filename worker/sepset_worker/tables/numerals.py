"""Reads a column's text as numbers."""

from math import isnan, nan
from typing import NoReturn

import numpy as np

from sepset_engine.arrays import Floats
from sepset_worker.tables.cells import Labels, Sheet
from sepset_worker.tables.spelling import (
    MISSING_NUMBERS,
    decimal_mark,
    is_ambiguous,
    parse_number,
    quoted,
    tidy,
)

FEW_LEVELS = 11  # a scale from 0 to 10
SAMPLED_SPELLINGS = 256
UNITS = "%$€£¥"
ADVICE = " Correct it, add it to `missing`, or make the column categorical in `types`."
AMBIGUOUS = "may have a decimal mark or a thousands separator. Give `decimal` as '.' or ','."


class Numerals:
    """For each spelling of a column: its tidy text, its count, and its number (NaN if missing or a word).

    `first_row` is where the labels start in the table, if they are only a batch of it.
    """

    def __init__(self, labels: Labels, name: str, sheet: Sheet, first_row: int = 0) -> None:
        self._labels, self._name, self._sheet, self._first_row = labels, name, sheet, first_row
        self.counts = labels.counts
        self.texts = ["" if text in sheet.missing else text for text in map(tidy, labels.spellings)]
        self._bare = _without_unit(["" if text.lower() in MISSING_NUMBERS else text for text in self.texts])
        self._decimal = sheet.options.decimal or decimal_mark(self._bare) or sheet.decimal
        self._numbers = [parse_number(text, self._decimal) if text else nan for text in self._bare]
        self.values = [nan if number is None else number for number in self._numbers]
        self._word_counts = [
            n for number, n in zip(self._numbers, self.counts, strict=True) if number is None and n
        ]

    @property
    def has_words(self) -> bool:
        return bool(self._word_counts)

    @property
    def is_number_column(self) -> bool:
        """Whether numbers are meant, so that any word among them is a mistake."""
        words = self._word_counts
        numbers = [
            count for value, count in zip(self.values, self.counts, strict=True) if value == value and count
        ]
        if not (words and numbers):
            return bool(numbers)
        share = sum(words) / (sum(words) + sum(numbers))
        if share > 0.5 and len(numbers) <= len(words):
            return False
        are_answers = len(numbers) <= FEW_LEVELS and share >= 0.05 and min(words) > 1  # 1, 2, 3+
        are_codes = len(words) > 20 and share >= 0.1  # 349909, A/5 21171
        return not (are_answers or are_codes)

    def numbers(self) -> list[float]:
        """`values`, once no cell is a word or in doubt."""
        if self.has_words:
            problem = "is not a number." + (ADVICE if self._sheet.infers_types else "")
            self._refuse([number is None for number in self._numbers], problem)
        if not self._decimal and any(doubtful := list(map(is_ambiguous, self._bare))):
            self._refuse(doubtful, AMBIGUOUS)
        return self.values

    def floats(self) -> Floats:
        return np.array(self.numbers()).take(self._labels.codes)

    def _refuse(self, wrong: list[bool], problem: str) -> NoReturn:
        row = self._labels.first_row(wrong)
        text = quoted(self.texts[self._labels.codes[row]])
        raise self._sheet.cell_error(self._first_row + row, self._name, f"{text} {problem}")


def are_many_words(labels: Labels, sheet: Sheet) -> bool:
    """Whether a sample of very many spellings has no number, which saves reading all of an id column."""
    step = len(labels.spellings) // SAMPLED_SPELLINGS
    if step < 4:
        return False
    spellings = labels.spellings[::step]
    sample = Numerals(Labels(np.arange(len(spellings)), spellings), "", sheet)
    return all(map(isnan, sample.values))


def _without_unit(texts: list[str]) -> list[str]:
    """Drop a per cent or currency sign that every cell has."""
    first = next(filter(None, texts), "")
    for unit in UNITS:
        if unit in first and all(unit in text and text != unit for text in texts if text):
            return [text.replace(unit, "", 1).strip() for text in texts]
    return texts
