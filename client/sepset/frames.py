"""Writes data frames and query results as an Arrow stream, a batch at a time."""

import sys
from collections.abc import Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from sepset.errors import InvalidInputError

if TYPE_CHECKING:
    import pandas as pd

_BATCH_CELLS = 1 << 21
# Each batch repeats a header for every column, which in a wide table would outweigh fewer rows.
_LEAST_ROWS = 1024
_MIXED = ("mixed", "mixed-integer")


def write_frame(frame: Any, batch_method: str | None, file: IO[bytes]) -> None:
    try:
        batches = _reader(frame, batch_method)
        schema = pa.schema(map(_stored_field, batches.schema))
        step = _batch_rows(len(schema))
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in batches:
                for start in range(0, len(batch), step):
                    writer.write_batch(_converted(batch.slice(start, step), schema))
    # A query that fails part of the way raises its own driver's error.
    except Exception as error:
        raise InvalidInputError(f"Cannot read the data frame: {'; '.join(map(str, error.args))}") from error


def _batch_rows(columns: int) -> int:
    return max(_LEAST_ROWS, _BATCH_CELLS // max(1, columns))


def _reader(frame: Any, batch_method: str | None) -> pa.RecordBatchReader:
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        return _pandas_reader(frame)
    if isinstance(frame, Mapping):
        frame = pa.table({str(name): pa.array(cells, from_pandas=True) for name, cells in frame.items()})
    elif batch_method:
        frame = getattr(frame, batch_method)()
    return pa.RecordBatchReader.from_stream(frame)


def _pandas_reader(frame: "pd.DataFrame") -> pa.RecordBatchReader:
    """pandas' own stream converts the whole frame at once."""
    import pandas as pd

    frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    for position, kind in enumerate(frame.dtypes):
        if isinstance(kind, pd.CategoricalDtype) and isinstance(kind.categories, pd.IntervalIndex):
            # pandas cannot read back the Arrow type that it gives to bins.
            frame.isetitem(position, frame.iloc[:, position].cat.rename_categories(str))
        elif kind == "object" and pd.api.types.infer_dtype(frame.iloc[:, position]) in _MIXED:
            # Numbers beside text, as from a workbook, are read as they would be from a file.
            frame.isetitem(position, frame.iloc[:, position].astype("string"))
    # An index labels rows, and is no variable. Only a matrix needs it, to match its rows to its columns.
    labelled = len(frame) == len(frame.columns) and set(map(str, frame.index)) == set(frame.columns)
    if labelled:
        frame = frame.set_axis(list(map(str, frame.index)))
    schema = pa.Schema.from_pandas(frame, preserve_index=labelled)
    step = _batch_rows(len(schema))

    def batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, len(frame), step):
            rows = frame.iloc[start : start + step]
            yield from pa.Table.from_pandas(rows, schema, preserve_index=labelled).to_batches()

    return pa.RecordBatchReader.from_batches(schema, batches())


def _stored_field(field: pa.Field) -> pa.Field:
    # ADBC marks the text of PostgreSQL's numerics as opaque.
    if isinstance(field.type, pa.OpaqueType):
        return pa.field(field.name, field.type.storage_type)
    # A slice of string views would carry the text of the whole column.
    return field.with_type(pa.large_string()) if pa.types.is_string_view(field.type) else field


def _converted(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return batch if batch.schema == schema else batch.cast(schema)
