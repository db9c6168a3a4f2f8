"""Splits a block of delimited text into columns, with Arrow."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sepset_worker.tables.rows import Block, Dialect

_GLANCED_BYTES = 8  # of each line, which show that nearly all are not blank


class Splitter:
    """For blocks in which each line is one row of `width` cells. Others are left to `Dialect.rows`.

    Arrow cannot tell which line a row came from, nor forgive a separator at the end of only some.
    A line with nothing but bytes of `filler` is dropped, unless that is None.
    """

    def __init__(
        self,
        dialect: Dialect,
        width: int,
        wanted: Sequence[int],
        nulls: Collection[str],
        filler: bytes | None,
    ) -> None:
        self._dialect, self._filler = dialect, filler
        self._fields = [str(position) for position in range(width)]
        self._parsing = csv.ParseOptions(
            delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
        )
        self._converting = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(self._fields, pa.string()),
            include_columns=[self._fields[position] for position in wanted] or self._fields[:1],
            null_values=list(nulls),
            strings_can_be_null=bool(nulls),
        )

    def split(self, block: Block) -> tuple[Sequence[int], list[pa.Array]] | None:
        """The rows' lines, and the wanted columns."""
        content = self._dialect.single_spaced(block.content)
        lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
        has_quotes = b'"' in content
        if has_quotes and _has_padded_quote(content, self._dialect.delimiter):
            return None
        if self._filler and _has_blank_line(content, self._filler):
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
        return (lines, [column.chunk(0) for column in table.columns]) if len(table) == len(lines) else None


def _has_padded_quote(content: bytes, delimiter: str) -> bool:
    """Arrow would take such a quote for text."""
    if delimiter == " " or b" " not in content:
        return False
    pattern = b' "(?<=[ \n%s] ")' % re.escape(delimiter.encode())
    return content.startswith(b' "') or re.search(pattern, content) is not None


def _has_blank_line(content: bytes, filler: bytes) -> bool:
    text, is_filler = np.frombuffer(content, np.uint8), np.zeros(256, np.bool_)
    is_filler[[*filler, ord("\n")]] = True
    ends = np.flatnonzero(text == ord("\n"))
    starts = np.append(0, ends + 1)[:-1]
    for step in range(_GLANCED_BYTES):
        doubtful = np.flatnonzero(is_filler.take(text.take(np.minimum(starts + step, ends))))
        if not len(doubtful):
            return False
        starts, ends = starts[doubtful], ends[doubtful]
    return not all(content[start:end].strip(filler) for start, end in zip(starts, ends, strict=True))
