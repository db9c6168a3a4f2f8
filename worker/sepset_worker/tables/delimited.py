"""Reads CSV and its relatives, block by block."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, starmap
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sepset_worker.tables.arrow_buffers import text_buffers, to_strings
from sepset_worker.tables.cells import STAGE, Cells, Sheet
from sepset_worker.tables.layout import JUDGED_COLUMNS, Layout, Row, find_decimal, find_layout
from sepset_worker.tables.rows import Block, DelimitedText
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
    """Splits blocks into columns of text.

    Arrow does it where each line is one row of the usual width. It cannot tell which line a row came from,
    nor forgive a separator at the end of only some, so other blocks are read row by row.
    """

    def __init__(self, text: DelimitedText, layout: Layout, positions: list[int], sheet: Sheet) -> None:
        self._dialect, self._layout, self._positions, self._sheet = text.dialect, layout, positions, sheet
        delimiter, width = text.dialect.delimiter, max(layout.width, len(layout.names))
        self._fields = [str(position) for position in range(width)]
        included = [self._fields[position] for position in [*positions, *range(len(layout.names), width)]]
        self._parsing = csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
        )
        # Finding the nulls here is quickest for numbers. Words are coded sooner as they are.
        last = text.sample[-1].cells[:JUDGED_COLUMNS]
        are_words = all(cell[:1].isalpha() and cell not in sheet.nulls for cell in last)
        self._converting = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(self._fields, pa.string()),
            include_columns=included or self._fields[:1],
            null_values=list(sheet.nulls),
            strings_can_be_null=not are_words,
        )
        self._filler = b" " if sheet.holds_cases else b' \t"' + delimiter.encode()
        self._padded_quote = re.compile(b' "(?<=[ \n%s] ")' % re.escape(delimiter.encode()))
        self._blank_line = re.compile(b"\n[%s]*\n" % re.escape(self._filler))

    def split(self, block: Block) -> Split:
        sheet, share = self._sheet, len(block.content) / max(self._sheet.source.size, 1)
        if regular := self._split_regular(block):
            return *regular, share
        rows = self._dialect.rows(block, sheet.source.name)
        return split_of_rows(rows, self._layout, self._positions, sheet, share)

    def _split_regular(self, block: Block) -> tuple[Sequence[int], Batch] | None:
        content = self._dialect.single_spaced(block.content)
        lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
        has_quotes = b'"' in content
        if has_quotes and self._dialect.delimiter != " " and self._has_padded_quote(content):
            return None
        counts_blank_lines = self._sheet.holds_cases and len(self._layout.names) == 1
        if not counts_blank_lines and self._has_blank_line(content):
            texts = zip(lines, content.split(b"\n"), strict=False)
            kept = {line: text for line, text in texts if text.strip(self._filler)}
            lines, content = list(kept), b"\n".join([*kept.values(), b""])
        if has_quotes and content[content.rfind(b"\n", 0, -1) + 1 :].count(b'"') % 2:
            return None
        reading = csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=self._fields)
        try:
            table = csv.read_csv(pa.BufferReader(content), reading, self._parsing, self._converting)
        except pa.ArrowInvalid:
            return None
        columns = [column.chunk(0) for column in table.columns]
        count = len(self._positions)
        trailing = columns[count:] if self._layout.width > len(self._layout.names) else []
        if table.num_rows != len(lines) or any(len(text_buffers(column)[1]) for column in trailing):
            return None
        return lines, columns[:count]

    def _has_padded_quote(self, content: bytes) -> bool:
        """Arrow would take such a quote for text."""
        if content.startswith(b' "'):
            return True
        return b" " in content and self._padded_quote.search(content) is not None

    def _has_blank_line(self, content: bytes) -> bool:
        if not content[: content.find(b"\n")].strip(self._filler):
            return True
        text = np.frombuffer(content, np.uint8)
        initials = text[np.flatnonzero(text[:-1] == ord("\n")) + 1].tobytes()
        may_be_blank = any(byte in initials for byte in self._filler + b"\n")
        return may_be_blank and self._blank_line.search(content) is not None
