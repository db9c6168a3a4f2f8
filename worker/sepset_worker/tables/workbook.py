"""Reads Excel and OpenDocument workbooks."""

import io
import zipfile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from sepset_engine.errors import InvalidInputError
from sepset_engine.names import Names
from sepset_worker.tables.cells import STAGE, Sheet
from sepset_worker.tables.delimited import batch_of_rows
from sepset_worker.tables.layout import SAMPLE_ROWS, Row, find_layout
from sepset_worker.tables.python_values import spell
from sepset_worker.tables.spelling import listed, quoted
from sepset_worker.tables.text_column import TextColumn

BYTES_PER_CELL = 200  # as the library holds it, as a Python object, and as text


def read_workbook(sheet: Sheet) -> None:
    rows = workbook_rows(sheet)
    layout = find_layout(rows[:SAMPLE_ROWS], sheet)
    chosen = sheet.choose(layout.names)
    lines, strings = batch_of_rows(
        (row for row in rows if row.line >= layout.first_line), layout, chosen, sheet
    )
    sheet.rows, sheet.lines = len(lines), [lines]
    for position, texts in zip(chosen, strings, strict=True):
        column = TextColumn(sheet.names[position], sheet)
        column.add(texts)
        sheet.cells[position] = column.cells()


def workbook_rows(sheet: Sheet) -> list[Row]:
    """The rows of the chosen worksheet, else of the first visible one that has any."""
    file, content = sheet.source.name, sheet.source.read()
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                sheet.require_memory(2 * sum(member.file_size for member in archive.infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
        names = [page.name for page in pages if page.visible == SheetVisibleEnum.Visible]
        if sheet.options.sheet:
            Names([page.name for page in pages], f"sheet of {file}").index(sheet.options.sheet)
            names = [sheet.options.sheet]
        page = next((page for page in map(book.get_sheet_by_name, names) if page.start), None)
        if page is None or page.start is None:
            return []
        sheet.require_memory(BYTES_PER_CELL * page.height * page.width)
        values = page.to_python(preserve_errors=True)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InvalidInputError(
            f"{file} is not a workbook that can be read; it may be damaged, locked or a zip archive: {error}"
        ) from error
    if others := [name for name in names if name != page.name]:
        sheet.notes.append(f"Read the sheet {quoted(page.name)}. Give `sheet` to read {listed(others)}.")
    rows, decimal = [], sheet.options.decimal
    for line, row in enumerate(values, page.start[0] + 1):
        if line % 1024 == 0:
            sheet.control.checkpoint(STAGE, len(rows), len(values))
        cells = (cell.value if isinstance(cell, CellError) else spell(cell, decimal) for cell in row)
        rows.append(Row(line, tuple(cells)))
    return rows
