"""Runs many cases as short kernel calls, on the job's threads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from sepset_engine.control import Control
from sepset_engine.inference.potentials import Potentials

Outcome = TypeVar("Outcome")

_ENTRIES_PER_CALL = 1 << 24
_CELLS_PER_CALL = 1 << 19


def map_batches(
    function: Callable[[slice], Outcome], rows: int, potentials: Potentials, control: Control, stage: str
) -> Iterator[Outcome]:
    """Apply a function to consecutive slices of the rows. Their size does not depend on the thread count."""
    plan = potentials.plan
    messages = int(plan.to_parents.offsets[-1])
    by_time = _ENTRIES_PER_CALL // (potentials.entries + messages)
    size = max(1, min(by_time, _CELLS_PER_CALL // int(plan.layout.state_counts.sum())))
    threads = max(1, min(control.threads, control.memory // potentials.thread_bytes - 1))
    control = replace(control, threads=threads)
    for done in range(0, rows, size * threads):
        control.checkpoint(stage, done, rows)
        starts = range(done, min(done + size * threads, rows), size)
        yield from control.map(function, [slice(start, min(start + size, rows)) for start in starts])
