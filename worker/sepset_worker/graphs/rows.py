"""The rows of a graph that is stored as a table, as text: every cell may be a name."""

import re
from collections.abc import Iterable

import pyarrow as pa

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_worker.source import Source
from sepset_worker.tables.arrow_formats import PANDAS_INDEX
from sepset_worker.tables.cells import Sheet
from sepset_worker.tables.formats import Format, recognise
from sepset_worker.tables.layout import Row
from sepset_worker.tables.options import ReadOptions
from sepset_worker.tables.rows import DelimitedText
from sepset_worker.tables.spelling import number_label

# NetworkX follows the two ends with a dictionary, whose commas separate nothing.
_NETWORKX_LINE = re.compile(rb"[^\s,;]+ [^\s,;]+ \{")
_BYTES_PER_CELL = 200


def graph_rows(source: Source, control: Control) -> list[Row]:
    """Without blank rows, or empty cells at the ends of rows."""
    match found := recognise(source):
        case Format.DELIMITED:
            rows = _delimited_rows(source)
        case Format.PARQUET | Format.ARROW:
            rows = _arrow_rows(source.read(), found, control)
        case Format.WORKBOOK:
            from sepset_worker.tables.workbook import workbook_rows

            rows = _trimmed(workbook_rows(Sheet(source, ReadOptions(), control)))
        case _:
            raise InvalidInputError("An edge list must be delimited text, a workbook, Parquet or Arrow.")
    if not rows:
        raise InvalidInputError(f"{source.name} is empty.")
    return rows


def _trimmed(rows: Iterable[Row]) -> list[Row]:
    return [
        row if row.cells[-1] else Row(row.line, row.cells[: row.extent]) for row in rows if any(row.cells)
    ]


def _delimited_rows(source: Source) -> list[Row]:
    with source.stream() as stream:
        is_from_networkx = _NETWORKX_LINE.match(stream.read(1024))
    if not is_from_networkx:
        rows = _trimmed(DelimitedText(source, ReadOptions()).rows())
        if any(len(row.cells) > 1 and not row.is_comment for row in rows):
            return rows
    return _trimmed(DelimitedText(source, ReadOptions(delimiter=" ")).rows())


def _arrow_rows(content: bytes, found: Format, control: Control) -> list[Row]:
    from pyarrow.parquet import ParquetFile

    lines: list[tuple[str, ...]] = []
    size = 0
    try:
        if found is Format.PARQUET:
            file = ParquetFile(pa.BufferReader(content))
            schema, batches = file.schema_arrow, file.iter_batches()
        elif content.startswith(b"ARROW1"):
            file = pa.ipc.open_file(content)
            schema, batches = file.schema, map(file.get_batch, range(file.num_record_batches))
        else:
            batches = pa.ipc.open_stream(content)
            schema = batches.schema
        kept = [at for at, name in enumerate(schema.names) if not PANDAS_INDEX.fullmatch(name)]
        lines.append(tuple(schema.names[at] for at in kept))
        for batch in batches:
            batch.validate(full=True)
            size += batch.nbytes + _BYTES_PER_CELL * batch.num_rows * len(kept)
            control.require_memory(size, "Reading the graph")
            lines += zip(*(map(_text, batch.column(at).to_pylist()) for at in kept), strict=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidInputError(f"It is damaged or incomplete: {error}") from error
    return _trimmed(Row(line, cells) for line, cells in enumerate(lines, 1))


def _text(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    return number_label(cell) if isinstance(cell, float) else str(cell).strip()
