"""Phrases that the summaries of several results share."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any

from sepset.results.result import Listing

_ROWS_SHOWN = 50


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def first_few(names: Sequence[str], shown: int = 8) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def first_rows(title: str, header: tuple[str, ...], rows: Iterable[Any], count: int) -> Listing:
    """The start of a listing of `count` rows."""
    if count > _ROWS_SHOWN:
        title += f", the first {_ROWS_SHOWN} of {count:,}"
    return Listing(title, header, list(islice(rows, _ROWS_SHOWN)))


@cache
def enum_words(enum: Any, number: int) -> str:
    """A protobuf enum's value as users write it, such as "left out". It is empty if unspecified."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return enum.Name(number).removeprefix(prefix).lower().replace("_", " ") if number else ""
