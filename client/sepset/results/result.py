"""What every job's result can do."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from sepset.v1 import jobs_pb2

if TYPE_CHECKING:
    import pyarrow as pa

    from sepset.job import Job


@dataclass(frozen=True)
class Listing:
    """A titled table for people to read, on a terminal or a page. Cells are plain text or numbers."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[str | int | float, ...]]


class Result(ABC):
    _provenance = jobs_pb2.Provenance()

    @classmethod
    @abstractmethod
    def assemble(cls, parts: Iterator[Any], job: "Job[Any]") -> Self:
        """Build the result from all the parts of its kind."""

    @classmethod
    @abstractmethod
    def unpack(cls, parts: Iterator[Any]) -> Iterator[Any]:
        """What `Job.stream` yields for the parts of its kind, lazily: each a dataclass."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """The public fields. Values may be dataclasses, NumPy arrays, Arrow tables, or have `fields` too."""

    @abstractmethod
    def summary(self) -> list[str | Listing]:
        """Sentences and tables for people to read."""

    @abstractmethod
    def to_arrow(self) -> "pa.Table":
        """The main table: the one that `save` writes to CSV or Parquet."""

    def to_dict(self) -> dict[str, Any]:
        """The fields and the provenance, as plain JSON values."""
        from sepset.export.json_values import plain

        return dict(plain({**self.fields(), "provenance": self.provenance}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result in the format that the extension names."""
        from sepset.export.saving import save

        save(self, path)

    def record_provenance(self, provenance: jobs_pb2.Provenance) -> None:
        self._provenance = provenance

    @property
    def provenance(self) -> dict[str, Any]:
        """The version that ran the job, and its options and seed, with each input as its SHA-256."""
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(self._provenance, preserving_proto_field_name=True)
