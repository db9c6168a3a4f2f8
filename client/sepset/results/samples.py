"""The result of `sample`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from sepset.results.result import Listing, Result
from sepset.results.rows import Rows, joined_table, preview, streamed_rows
from sepset.results.wording import counted
from sepset.v1.sample_pb2 import SamplePart

if TYPE_CHECKING:
    import pyarrow as pa

    from sepset.job import Job


@dataclass(repr=False)
class Samples(Result):
    """`table` has a column for each variable: a dictionary of its states in order, or else numbers."""

    table: "pa.Table"

    @classmethod
    def assemble(cls, parts: Iterator[SamplePart], job: "Job[Any]") -> Self:
        return cls(joined_table(part.table.data for part in parts))

    @classmethod
    def unpack(cls, parts: Iterator[SamplePart]) -> Iterator[Rows]:
        return streamed_rows(part.table.data for part in parts)

    def fields(self) -> dict[str, Any]:
        return {"table": self.table}

    def summary(self) -> list[str | Listing]:
        return [*preview("Samples", self.table), f"{self._size()}."]

    def to_arrow(self) -> "pa.Table":
        return self.table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """So that samples can be given wherever a table can."""
        return self.table.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<Samples: {self._size()}>"

    def _size(self) -> str:
        return f"{counted(self.table.num_rows, 'row')}, {counted(self.table.num_columns, 'variable')}"
