"""The rows of a graph that is stored as a table, in any format that a table can have."""

import re

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_worker.source import Source
from sepset_worker.tables.cells import Cells, Labels, Sheet, Unusable
from sepset_worker.tables.formats import Format, recognise
from sepset_worker.tables.layout import Row
from sepset_worker.tables.options import ReadOptions
from sepset_worker.tables.rows import DelimitedText
from sepset_worker.tables.spelling import number_label

# NetworkX follows the two ends with a dictionary, whose commas separate nothing.
_NETWORKX_LINE = re.compile(rb"[^\s,;]+ [^\s,;]+ \{")


def graph_rows(source: Source, control: Control) -> list[Row]:
    """Without blank rows, or empty cells at the ends of rows."""
    sheet = Sheet(source, ReadOptions(), control)
    found = recognise(source)
    if found is Format.DELIMITED:
        with source.stream() as stream:
            delimiter = " " if _NETWORKX_LINE.match(stream.read(1024)) else ""
        rows = list(DelimitedText(source, ReadOptions(delimiter=delimiter)).rows())
    elif found is Format.WORKBOOK:
        from sepset_worker.tables.workbook import workbook_rows

        rows = workbook_rows(sheet)
    else:
        found.fill(sheet)
        sheet.require_memory(100 * sheet.rows * len(sheet.names))
        columns = [_texts(cells, sheet.rows) for cells in sheet.cells.values()]
        header = tuple(sheet.names[position] for position in sheet.cells)
        rows = [Row(line, cells) for line, cells in enumerate([header, *zip(*columns, strict=True)], 1)]
    rows = [
        row if row.cells[-1] else Row(row.line, row.cells[: row.extent]) for row in rows if any(row.cells)
    ]
    if not rows:
        raise InvalidInputError(f"{source.name} is empty.")
    return rows


def _texts(cells: Cells, count: int) -> list[str]:
    if isinstance(cells, Unusable):
        return [""] * count
    if isinstance(cells, Labels):
        return [cells.spellings[code].strip() for code in cells.codes.tolist()]
    return [number_label(number) if number == number else "" for number in cells.tolist()]
