"""Reads CSV and its relatives, block by block."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, starmap
from typing import TypeVar

import numpy as np

from sepset_worker.tables.cells import STAGE, Sheet
from sepset_worker.tables.layout import Layout, Row, find_decimal, find_layout
from sepset_worker.tables.rows import Block, DelimitedText, Dialect
from sepset_worker.tables.scanning import IRREGULAR, PADDING, split_rows
from sepset_worker.tables.text_batch import TextBatch
from sepset_worker.tables.text_column import Piece, TextColumn, read_pieces

THREADED_BYTES = 500_000  # a block, if gzipped; below it, starting a thread is a noticeable cost

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")
Split = tuple[Sequence[int], TextBatch]  # the rows' lines, and their cells


def read_delimited(sheet: Sheet) -> None:
    sheet.line_word = "line"
    text = DelimitedText(sheet.source, sheet.options)
    layout = find_layout(text.sample, sheet)
    sheet.decimal = sheet.options.decimal or find_decimal(text.sample, layout, text.dialect.delimiter)
    blocks = text.blocks(layout.first_line)
    fill(sheet, layout, blocks, lambda block: _split(block, text.dialect, layout, sheet))


def fill(sheet: Sheet, layout: Layout, parts: Iterable[Part], split: Callable[[Part], Split]) -> None:
    chosen = sheet.choose(layout.names)
    columns = [TextColumn(sheet.names[position], position, sheet) for position in chosen]

    def read(part: Part) -> tuple[Sequence[int], TextBatch, list[Piece]]:
        lines, batch = split(part)
        return lines, batch, read_pieces(batch, columns, sheet)

    size = expected_rows = 0

    def add(lines: Sequence[int], batch: TextBatch, pieces: list[Piece]) -> None:
        nonlocal size, expected_rows
        sheet.lines.append(lines)
        sheet.rows += batch.rows
        size += len(batch.content)
        if expected_rows < sheet.rows:
            expected_rows = int(1.05 * sheet.rows * sheet.source.size / size)
        for column, piece in pieces:
            column.add(piece, batch, expected_rows)

    threads = sheet.control.threads if sheet.source.size > THREADED_BYTES else 1
    for _ in starmap(add, _ahead(read, iter(parts), threads)):
        sheet.require_memory(sum(column.nbytes for column in columns))
        sheet.control.checkpoint(STAGE, sheet.rows, 0)
    sheet.cells = {column.position: column.cells() for column in columns}


def _ahead(function: Callable[[Part], Outcome], parts: Iterator[Part], threads: int) -> Iterator[Outcome]:
    """`map`, with the other threads at work on the next parts while the caller uses this one."""
    if threads == 1:
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(threads) as pool:
        started = deque(pool.submit(function, part) for part in islice(parts, threads))
        while started:
            yield started.popleft().result()
            started.extend(pool.submit(function, part) for part in islice(parts, 1))


def _split(block: Block, dialect: Dialect, layout: Layout, sheet: Sheet) -> Split:
    """A block that seems to have a fault is left to the `csv` module, row by row, which names it."""
    content, width = dialect.single_spaced(block.content) + bytes(PADDING), len(layout.names)
    # Room for every byte to be a separator. What is not touched costs nothing.
    bounds = np.empty(len(content) + block.line_count + 2, np.int32)
    lines = np.empty(block.line_count, np.int32)
    arguments = ord(dialect.delimiter), width, sheet.holds_cases, bounds, lines
    rows = split_rows(np.frombuffer(content, np.uint8), *arguments)
    if rows == IRREGULAR:
        return split_of_rows(dialect.rows(block, sheet.source.name), layout, sheet)
    batch = TextBatch(content, bounds, bounds[1:], rows, width + 1, is_quoted=True)
    if rows == block.line_count:
        return range(block.first_line, block.first_line + rows), batch
    return (lines[:rows].astype(np.int64) + block.first_line).data, batch


def split_of_rows(rows: Iterable[Row], layout: Layout, sheet: Sheet) -> Split:
    kept = [row if row.cells else Row(row.line, ("",)) for row in rows if layout.keeps(row, sheet)]
    cells = chain.from_iterable(layout.fit(row, sheet) for row in kept)
    return [row.line for row in kept], TextBatch.of_cells(cells, len(layout.names))
