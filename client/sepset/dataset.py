"""A file that has been uploaded."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from sepset.v1 import datasets_pb2


@dataclass(frozen=True)
class Dataset:
    id: str
    file_name: str
    owner: str
    size: int
    sha256: str
    created: datetime

    @classmethod
    def from_message(cls, message: datasets_pb2.Dataset) -> Self:
        created = message.create_time.ToDatetime(UTC)
        return cls(message.id, message.file_name, message.owner, message.size, message.sha256, created)
