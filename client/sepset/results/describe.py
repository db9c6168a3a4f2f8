"""The result of `describe`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from sepset.results.columns import Column, list_columns, note_left_out, unpack_columns
from sepset.results.result import Listing, Result
from sepset.results.wording import counted
from sepset.v1.describe_pb2 import DescribePart

if TYPE_CHECKING:
    import pyarrow as pa

    from sepset.job import Job


@dataclass
class Description(Result):
    rows: int
    columns: dict[str, Column]
    notes: tuple[str, ...]

    @classmethod
    def assemble(cls, parts: Iterator[DescribePart], job: "Job[Any]") -> Self:
        summary = next(parts).summary
        return cls(summary.rows, {column.name: column for column in cls.unpack(parts)}, tuple(summary.notes))

    @classmethod
    def unpack(cls, parts: Iterator[DescribePart]) -> Iterator[Column]:
        for part in parts:
            yield from unpack_columns(part.columns)

    def fields(self) -> dict[str, Any]:
        return {"rows": self.rows, "columns": self.columns, "notes": self.notes}

    def summary(self) -> list[str | Listing]:
        size = f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}."
        return [list_columns(self.columns.values()), size, *note_left_out(self.columns.values()), *self.notes]

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        return pa.Table.from_pylist([asdict(column) for column in self.columns.values()])
