from typing import Any, Unpack

from sepset.calls.tables import TableOptions, table_ref
from sepset.job import Job
from sepset.results.describe import Description
from sepset.session import Session
from sepset.v1.describe_pb2 import DescribeSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Description


def describe(
    self: Session, table: Any, *, key: str | None = None, **options: Unpack[TableOptions]
) -> Job[Description]:
    """Show how each column of a table is read."""
    return self.submit(JobSpec(describe=DescribeSpec(table=table_ref(self, table, options))), key)
