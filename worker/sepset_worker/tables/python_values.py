"""Cells from libraries that give Python objects."""

from collections.abc import Sequence

import numpy as np

from sepset_worker.tables.cells import Cells, Sheet, Unusable
from sepset_worker.tables.spelling import number_label
from sepset_worker.tables.text_column import cells_of_texts


def spell(value: object, decimal: str) -> str:
    """The value as a CSV would have it. Numbers take the mark by which the text around them is read."""
    if isinstance(value, float):
        return number_label(value).replace(".", decimal or ".")
    return "" if value is None else str(value).strip()


def cells_of_values(values: Sequence[object], name: str, sheet: Sheet) -> Cells:
    types = set(map(type, values))
    if types <= {float, type(None)}:
        return np.array(values, np.float64)
    if types & {list, dict}:
        return Unusable("it holds lists or objects")
    return cells_of_texts([spell(value, sheet.options.decimal) for value in values], name, sheet)
