"""Reads Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from sepset_engine.errors import InvalidInputError
from sepset_engine.names import Names
from sepset_worker.tables.cells import STAGE, Sheet
from sepset_worker.tables.delimited import fill, split_of_rows
from sepset_worker.tables.layout import SAMPLE_ROWS, Row, find_layout
from sepset_worker.tables.python_values import spell, text_decimal
from sepset_worker.tables.spelling import listed, quoted

BYTES_PER_CELL = 200  # as the library holds it, as a Python object, and as text
BYTES_PER_STORED_CELL = 32
LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


def read_workbook(sheet: Sheet) -> None:
    rows = workbook_rows(sheet)
    layout = find_layout(rows[:SAMPLE_ROWS], sheet)
    body = [row for row in rows if row.line >= layout.first_line]
    fill(sheet, layout, [body], lambda part: split_of_rows(part, layout, sheet))


def workbook_rows(sheet: Sheet) -> list[Row]:
    try:
        page = _worksheet(sheet)
        if page is None or page.start is None:
            return []
        values: Sequence[Sequence[object]] = page.to_python(preserve_errors=True)
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        raise InvalidInputError(
            f"{sheet.source.name} is not a workbook that can be read. It may be damaged, locked with a "
            f"password, or a zip archive: {error}"
        ) from error
    # Cells that are numbers are spelt with this mark, so no column may be read by another.
    sheet.decimal = sheet.options.decimal or text_decimal(cell for row in values for cell in row)
    sheet.options = replace(sheet.options, decimal=sheet.decimal)
    rows: list[Row] = []
    for line, row in enumerate(values, page.start[0] + 1):
        if line % 1024 == 0:
            sheet.control.checkpoint(STAGE, len(rows), len(values))
        cells = (cell.value if isinstance(cell, CellError) else spell(cell, sheet.decimal) for cell in row)
        rows.append(Row(line, tuple(cells)))
    return rows


def _worksheet(sheet: Sheet) -> CalamineSheet | None:
    """The one asked for, else the first visible one with several rows and columns, else the tallest."""
    content = sheet.source.read()
    if content.startswith(b"PK"):
        sheet.require_memory(_unpacked_size(content))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    listing = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    names = [entry.name for entry in listing if entry.visible == SheetVisibleEnum.Visible]
    if sheet.options.sheet:
        Names([entry.name for entry in listing], f"sheet of {sheet.source.name}").index(sheet.options.sheet)
        names = [sheet.options.sheet]
    passed = []
    for name in names:
        page = book.get_sheet_by_name(name, load_merged_cells=False)
        if page.height > 1 and page.width > 1:
            break
        passed.append(page)
    else:
        if not passed:
            return None
        page = max(passed, key=lambda page: page.height)
    sheet.require_memory(BYTES_PER_CELL * page.height * page.width)
    if others := [name for name in names if name != page.name]:
        sheet.notes.append(f"Read the sheet {quoted(page.name)}. Give `sheet` to read {listed(others)}.")
        sheet.line_word = f"sheet {quoted(page.name)}, row"
    return page


def _unpacked_size(content: bytes) -> int:
    """The library fills a sheet's whole rectangle at once, which one stray cell can make enormous."""
    size = 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            size += 2 * member.file_size
            if member.filename.startswith("xl/worksheets/") and not member.flag_bits & 1:  # not encrypted
                with archive.open(member) as part:
                    corner = LAST_CELL.search(part.read(4096))
                if corner:
                    width = reduce(lambda width, letter: 26 * width + letter - ord("A") + 1, corner[1], 0)
                    size += BYTES_PER_STORED_CELL * width * int(corner[2])
    return size
