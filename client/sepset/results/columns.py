"""How the columns of a table were read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sepset.results.result import Listing
from sepset.v1 import tables_pb2

_TYPES = {
    number: name.removeprefix("COLUMN_TYPE_").lower().replace("_", " ")
    for name, number in tables_pb2.ColumnType.items()
}
_STATES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Column:
    """`type` is binary, categorical, ordinal, continuous, constant, or "left out" for a `reason`.

    The first of `states` is the reference state. `missing` counts cells.
    """

    name: str
    type: str
    states: tuple[str, ...]
    missing: int
    reason: str


def unpack_columns(batch: tables_pb2.ColumnBatch) -> Iterator[Column]:
    for column in batch.columns:
        yield Column(column.name, _TYPES[column.type], tuple(column.states), column.missing, column.reason)


def list_columns(columns: Iterable[Column]) -> Listing:
    header = ("column", "type", "missing", "states (reference first)")
    return Listing("Columns", header, [(c.name, c.type, c.missing, c.reason or _states(c)) for c in columns])


def _states(column: Column) -> str:
    more = len(column.states) - _STATES_SHOWN
    return ", ".join(column.states[:_STATES_SHOWN]) + (f" and {more} more" if more > 0 else "")
