"""Runs many cases as short kernel calls, on the job's threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sepset_engine.control import Control

Outcome = TypeVar("Outcome")

_CELLS = 1 << 20
_LEAST_ROWS = 64


@dataclass(frozen=True)
class Batching:
    """How many rows make one call, and how much memory a call may allocate."""

    rows: int
    thread_bytes: float


def map_batches(
    function: Callable[[slice], Outcome],
    rows: int,
    batching: Batching,
    control: Control,
    stage: str = "cases",
) -> Iterator[Outcome]:
    """Apply a function to consecutive slices of the rows. Their size does not depend on the thread count."""
    size = batching.rows
    if rows <= size:
        yield function(slice(0, rows))
        return
    control = replace(
        control, threads=max(1, min(control.threads, int(control.memory / 2 / batching.thread_bytes)))
    )
    for done in range(0, rows, size * control.threads):
        control.checkpoint(stage, done, rows)
        starts = range(done, min(done + size * control.threads, rows), size)
        yield from control.map(function, [slice(start, min(start + size, rows)) for start in starts])


def map_seeded(
    function: Callable[[int, np.random.Generator], Outcome],
    rows: int,
    columns: int,
    seed: int,
    control: Control,
) -> Iterator[Outcome]:
    """Draw rows in batches that each have their own stream, so that threads change nothing."""

    def draw(batch: slice) -> Outcome:
        return function(batch.stop - batch.start, np.random.default_rng([seed, batch.start]))

    return map_batches(draw, rows, by_cells(columns), control, "sampling")


def by_cells(columns: int) -> Batching:
    """Enough rows that the cost of each column of a batch is lost in that of its cells."""
    rows = max(_LEAST_ROWS, _CELLS // columns)
    return Batching(rows, 32 * rows * columns)
