"""Reads CSV and its relatives, block by block."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

import pyarrow as pa
from pyarrow import csv

from sepset_worker.tables.arrow_buffers import to_strings
from sepset_worker.tables.cells import STAGE, Sheet
from sepset_worker.tables.layout import Layout, Row, find_decimal, find_layout
from sepset_worker.tables.rows import Block, DelimitedText, Dialect
from sepset_worker.tables.text_column import TextColumn

Batch = tuple[Sequence[int], list[pa.Array]]  # the rows' lines, and the chosen columns


def read_delimited(sheet: Sheet) -> None:
    sheet.line_word = "line"
    text = DelimitedText(sheet.source, sheet.options)
    layout = find_layout(text.sample, sheet)
    sheet.decimal = sheet.options.decimal or find_decimal(text.sample, layout, text.dialect.delimiter)
    chosen = sheet.choose(layout.names)
    parser = _Parser(text.dialect, layout, chosen, sheet)
    columns = [TextColumn(sheet.names[position], sheet) for position in chosen]
    control = sheet.control
    shares = [range(start, len(columns), control.threads) for start in range(control.threads)]
    blocks = text.blocks(layout.first_line)
    while group := list(islice(blocks, control.threads)):
        batches = control.map(parser.parse, group)
        for lines, _ in batches:
            sheet.lines.append(lines)
            sheet.rows += len(lines)
        control.map(partial(_add, batches, columns), shares)
        sheet.require_memory(sum(column.nbytes for column in columns))
        control.checkpoint(STAGE, sheet.rows, 0)
    sheet.cells = {position: column.cells() for position, column in zip(chosen, columns, strict=True)}


def _add(batches: list[Batch], columns: list[TextColumn], share: range) -> None:
    for _, strings in batches:
        for at in share:
            columns[at].add(strings[at])


def batch_of_rows(rows: Iterable[Row], layout: Layout, chosen: list[int], sheet: Sheet) -> Batch:
    kept = [row if row.cells else Row(row.line, ("",)) for row in rows if layout.keeps(row, sheet)]
    cells = [layout.fit(row, sheet) for row in kept]
    strings = [to_strings([row[position] for row in cells], sheet.nulls) for position in chosen]
    return [row.line for row in kept], strings


class _Parser:
    """Splits blocks into columns of text.

    Arrow does it where each line is one row of the usual width. It cannot tell which line a row came from,
    nor forgive a separator at the end of only some, so other blocks are read row by row.
    """

    def __init__(self, dialect: Dialect, layout: Layout, chosen: list[int], sheet: Sheet) -> None:
        self._dialect, self._layout, self._chosen, self._sheet = dialect, layout, chosen, sheet
        width = max(layout.width, len(layout.names))
        self._fields = [str(position) for position in range(width)]
        included = [self._fields[position] for position in [*chosen, *range(len(layout.names), width)]]
        self._parsing = csv.ParseOptions(
            delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
        )
        self._converting = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(self._fields, pa.string()),
            include_columns=included or self._fields[:1],
            null_values=list(sheet.nulls),
            strings_can_be_null=True,
        )
        filler = b" " if sheet.holds_cases else b' \t"' + dialect.delimiter.encode()
        self._filler = filler
        self._padded_quote = re.compile(b' "(?<=[ \n%s] ")' % re.escape(dialect.delimiter.encode()))
        self._blank_line = re.compile(b"\n[%s]*\n" % re.escape(filler))

    def parse(self, block: Block) -> Batch:
        return self._parse_regular(block) or batch_of_rows(
            self._dialect.rows(block, self._sheet.source.name), self._layout, self._chosen, self._sheet
        )

    def _parse_regular(self, block: Block) -> Batch | None:
        content = self._dialect.single_spaced(block.content)
        lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
        has_quotes = b'"' in content
        if has_quotes and self._dialect.delimiter != " " and self._padded_quote.search(content):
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
        trailing = columns[len(self._chosen) :] if self._chosen else []
        if len(columns[0]) != len(lines) or any(column.null_count < len(column) for column in trailing):
            return None
        return lines, columns[: len(self._chosen)]

    def _has_blank_line(self, content: bytes) -> bool:
        first = content[: content.find(b"\n")]
        return not first.strip(self._filler) or self._blank_line.search(content) is not None
