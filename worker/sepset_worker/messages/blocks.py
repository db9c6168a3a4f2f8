"""Γ as messages."""

from collections.abc import Iterator, Sequence

import numpy as np

from sepset.v1.blocks_pb2 import BlockMatrixPart
from sepset_engine.arrays import offsets_of
from sepset_engine.blocks import BlockMatrix
from sepset_worker.messages.batching import BATCH_BYTES, batches, spans

_VALUES_PER_BATCH = 2 * BATCH_BYTES // 8


def block_parts(
    matrix: BlockMatrix, names: Sequence[str], states: Sequence[Sequence[str]]
) -> Iterator[BlockMatrixPart]:
    """`states` are all of each variable's states, and none for a continuous one."""
    for variables in batches(map(_variable, names, states, matrix.widths.tolist())):
        yield BlockMatrixPart(variables=BlockMatrixPart.Variables(variables=variables))

    sets, lengths = matrix.sets, matrix.sets.lengths
    for span in spans(4 * (lengths + 1)):
        members = sets.values[sets.offsets[span.start] : sets.offsets[span.stop]]
        yield BlockMatrixPart(
            sets=BlockMatrixPart.Sets(lengths=lengths[span].tolist(), members=members.tolist())
        )

    sizes = np.multiply.reduceat(matrix.widths[sets.values], sets.offsets[:-1])
    for batch in matrix.batches:
        counts = sizes[batch.rows] * sizes[batch.columns]
        offsets = offsets_of(counts)
        for span in spans(8 * (counts + 1)):
            values = batch.values[offsets[span.start] : offsets[span.stop]]
            blocks = BlockMatrixPart.Blocks(
                rows=batch.rows[span].tolist(), columns=batch.columns[span].tolist()
            )
            for start in range(0, max(len(values), 1), _VALUES_PER_BATCH):
                blocks.values.extend(values[start : start + _VALUES_PER_BATCH].tolist())
                yield BlockMatrixPart(blocks=blocks)
                blocks = BlockMatrixPart.Blocks()


def _variable(name: str, states: Sequence[str], width: int) -> BlockMatrixPart.Variable:
    if width == 1 and len(states) != 2:
        return BlockMatrixPart.Variable(name=name, numeric=True)
    return BlockMatrixPart.Variable(name=name, states=states[1:] if width else ())
