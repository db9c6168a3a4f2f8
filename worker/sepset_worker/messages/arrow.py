"""Tables that jobs make."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa

from sepset.v1.tables_pb2 import ArrowChunk
from sepset_worker.messages.batching import BATCH_BYTES


def arrow_chunks(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[ArrowChunk]:
    """One Arrow IPC stream, in pieces, holding one batch in memory at a time."""
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            yield from _drain(sink)
    yield from _drain(sink)


def _drain(sink: io.BytesIO) -> Iterator[ArrowChunk]:
    sink.seek(0)
    while data := sink.read(BATCH_BYTES):
        yield ArrowChunk(data=data)
    sink.seek(0)
    sink.truncate()
