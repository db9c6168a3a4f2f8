from collections.abc import Iterator

from sepset.v1.describe_pb2 import DescribePart, DescribeSpec
from sepset_worker.context import Context
from sepset_worker.messages.tables import column_batches, load_table


def run(spec: DescribeSpec, context: Context) -> Iterator[DescribePart]:
    reading = load_table(spec.table, context)
    yield DescribePart(summary=DescribePart.Summary(rows=reading.table.rows, notes=reading.notes))
    for batch in column_batches(reading):
        yield DescribePart(columns=batch)
