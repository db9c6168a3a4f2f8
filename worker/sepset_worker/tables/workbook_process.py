"""A script that loads one sheet of a workbook, within a limit on its memory.

The library allocates a sheet's whole rectangle, which one stray cell can make enormous, and ends the process
if that fails. Nor does a workbook reliably state its size.

Its argument is the limit and the sheet's name, in JSON; its input is the workbook. The output is a line of
JSON about the sheets, then one for each row that is not blank: its number, and its cells up to the last.
"""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum


def print_sheet(book: CalamineWorkbook, wanted: str) -> None:
    """The one asked for, else the first visible one with several rows and columns, else the tallest."""
    listing = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    candidates = [
        entry.name
        for entry in listing
        if (entry.name == wanted if wanted else entry.visible == SheetVisibleEnum.Visible)
    ]
    page = None
    for name in candidates:
        other = book.get_sheet_by_name(name, load_merged_cells=False)
        is_table = other.height > 1 and other.width > 1
        if page is None or is_table or other.height > page.height:
            page = other
        if is_table:
            break
    names = [entry.name for entry in listing]
    print(json.dumps({"sheets": names, "candidates": candidates, "chosen": page and page.name}))
    if page is None or page.start is None:
        return
    encode = json.JSONEncoder(
        default=lambda cell: cell.value if isinstance(cell, CellError) else str(cell)
    ).encode
    rows: Iterator[list[Any]] = page.iter_rows(preserve_errors=True)
    for line, row in enumerate(rows, 1):
        if row.count("") < len(row):
            while row[-1] == "":
                row.pop()
            print(encode([line, row]))


if __name__ == "__main__":
    limit, sheet_name = json.loads(sys.argv[1])
    with suppress(ImportError, ValueError):  # on Windows, or under a tighter limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        print_sheet(CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read())), sheet_name)
    except CalamineError as error:
        sys.exit(str(error))
