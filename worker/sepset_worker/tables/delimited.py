"""Reads CSV and its relatives, block by block."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, starmap
from typing import TypeVar

from sepset_worker.tables.arrow_buffers import text_buffers, to_strings
from sepset_worker.tables.cells import STAGE, Cells, Sheet
from sepset_worker.tables.layout import JUDGED_COLUMNS, Layout, Row, find_decimal, find_layout
from sepset_worker.tables.rows import Block, DelimitedText
from sepset_worker.tables.splitting import Splitter
from sepset_worker.tables.text_batch import Batch, Piece
from sepset_worker.tables.text_column import TextColumn, read_pieces

THREADED_BYTES = 500_000  # a block, if gzipped; below it, starting a thread is a noticeable cost

Outcome = TypeVar("Outcome")
Split = tuple[Sequence[int], Batch, float]  # the rows' lines, their cells, and their share of the file
Task = Callable[[], Outcome]


def read_delimited(sheet: Sheet) -> None:
    sheet.line_word = "line"
    text = DelimitedText(sheet.source, sheet.options)
    layout = find_layout(text.sample, sheet)
    sheet.decimal = sheet.options.decimal or find_decimal(text.sample, layout, text.dialect.delimiter)

    def splits(positions: list[int]) -> Iterator[Task[Split]]:
        parser = _Parser(text, layout, positions, sheet)
        unread = DelimitedText(sheet.source, sheet.options) if sheet.rows else text
        return (partial(parser.split, block) for block in unread.blocks(layout.first_line))

    fill(sheet, layout, splits)


def fill(sheet: Sheet, layout: Layout, splits: Callable[[list[int]], Iterable[Task[Split]]]) -> None:
    """`splits` gives the columns at some positions, in batches that any thread may make."""
    chosen = sheet.choose(layout.names)
    cells = _gather(sheet, chosen, splits(chosen), may_guess=True)
    if belied := [position for position in chosen if position not in cells]:
        cells |= _gather(sheet, belied, splits(belied), may_guess=False)
    sheet.cells = {position: cells[position] for position in chosen}


def _gather(
    sheet: Sheet, positions: list[int], splits: Iterable[Task[Split]], may_guess: bool
) -> dict[int, Cells]:
    columns = [TextColumn(sheet.names[position], sheet, may_guess) for position in positions]
    sheet.rows, sheet.lines = 0, []
    done, expected_rows = 0.0, 0

    def read(split: Task[Split]) -> tuple[Sequence[int], Batch, float, dict[int, Piece]]:
        lines, batch, share = split()
        return lines, batch, share, read_pieces(batch, columns, sheet)

    def add(lines: Sequence[int], batch: Batch, share: float, pieces: dict[int, Piece]) -> None:
        nonlocal done, expected_rows
        sheet.lines.append(lines)
        sheet.rows += len(lines)
        done += share
        if expected_rows < sheet.rows:
            expected_rows = int(1.05 * sheet.rows / done)
        for at, piece in pieces.items():
            columns[at].add(piece, batch[at], expected_rows)

    threads = sheet.control.threads if sheet.source.size > THREADED_BYTES else 1
    for _ in starmap(add, _ahead((partial(read, split) for split in splits), threads)):
        sheet.require_memory(sum(column.nbytes for column in columns))
        sheet.control.checkpoint(STAGE, sheet.rows, 0)
    found = zip(positions, (column.cells() for column in columns), strict=True)
    return {position: cells for position, cells in found if cells is not None}


def _ahead(tasks: Iterator[Task[Outcome]], threads: int) -> Iterator[Outcome]:
    """The outcomes in order, with other threads at work on the next while the caller uses this one."""
    if threads == 1:
        yield from (task() for task in tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        started = deque(map(pool.submit, islice(tasks, threads)))
        while started:
            started.extend(map(pool.submit, islice(tasks, 1)))
            yield started.popleft().result()


def split_of_rows(
    rows: Iterable[Row], layout: Layout, positions: list[int], sheet: Sheet, share: float = 1
) -> Split:
    kept = [row if row.cells else Row(row.line, ("",)) for row in rows if layout.keeps(row, sheet)]
    cells = [layout.fit(row, sheet) for row in kept]
    batch = [to_strings([row[position] for row in cells], sheet.nulls) for position in positions]
    return [row.line for row in kept], batch, share


class _Parser:
    """Splits blocks into the columns at some positions."""

    def __init__(self, text: DelimitedText, layout: Layout, positions: list[int], sheet: Sheet) -> None:
        self._dialect, self._layout, self._positions, self._sheet = text.dialect, layout, positions, sheet
        width = max(layout.width, len(layout.names))
        self._unnamed = range(len(layout.names), width)
        # Finding the nulls here is quickest for numbers. Words are coded sooner as they are.
        last = text.sample[-1].cells[:JUDGED_COLUMNS]
        are_words = all(cell[:1].isalpha() and cell not in sheet.nulls for cell in last)
        filler: bytes | None = b' \t"' + text.dialect.delimiter.encode()
        if sheet.holds_cases:  # a case may observe nothing
            filler = b" " if len(layout.names) > 1 else None
        wanted = [*positions, *self._unnamed]
        self._splitter = Splitter(text.dialect, width, wanted, () if are_words else sheet.nulls, filler)

    def split(self, block: Block) -> Split:
        sheet, share = self._sheet, len(block.content) / max(self._sheet.source.size, 1)
        if regular := self._splitter.split(block):
            lines, columns = regular
            trailing = columns[len(self._positions) :] if self._unnamed else []
            if not any(len(text_buffers(column)[1]) for column in trailing):
                return lines, columns[: len(self._positions)], share
        rows = self._dialect.rows(block, sheet.source.name)
        return split_of_rows(rows, self._layout, self._positions, sheet, share)
