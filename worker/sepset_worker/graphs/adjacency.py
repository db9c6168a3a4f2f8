"""A graph as a square matrix, in which every entry off the diagonal that is not zero is an edge."""

import numpy as np

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_worker.graphs.building import Sketch
from sepset_worker.graphs.grid import Grid, numbers_in
from sepset_worker.tables.spelling import any_number

_TRUTHS = {"": 0.0, "false": 0.0, "true": 1.0}
_BYTES_PER_ENTRY = 48


def read_adjacency(rows: Grid, directed: bool | None, control: Control) -> Sketch | None:
    """None if the rows are not such a matrix."""
    untitled = (at for at, (_, cells) in enumerate(rows) if len(cells) > 1 and cells[0][:2] != "# ")
    rows = rows[next(untitled, len(rows)) :]
    if len(rows) < 3 or len(rows) - rows.widths[0] not in (0, 1):
        return None
    first, below = rows.row(0).cells, rows[1:]
    header = list(first[len(first) - len(below) :])
    # Among numbers alone, the first column of a symmetric matrix would pass for names.
    has_names = not first[0] or any_number(header[0]) is None or len(first) == len(below)
    is_labelled = has_names and header == below.columns(0).to_pylist()
    if is_labelled:
        names, entries = header, below.without_first_column()
    elif len(rows) > len(first):
        names, entries = list(first), below
    else:
        names, entries = list(map(str, range(len(rows)))), rows
    size = len(names)
    if len(set(names)) < size or entries.widths.max() > size:
        return None
    if not is_labelled and entries.widths.min() < size:
        return None
    control.require_memory(_BYTES_PER_ENTRY * size**2, f"An adjacency matrix of {size:,} nodes")
    values = numbers_in(entries.columns(*range(size)), _TRUTHS).reshape(size, size)
    if np.isnan(values).any():
        return None
    is_edge = values != 0
    # A short edge list of numbers can be square too.
    is_named = is_labelled and (not first[0] or any_number(names[0]) is None)
    if not (is_named or (size > 2 and ((values == is_edge).all() or np.allclose(values, values.T)))):
        return None
    if directed is None and not np.array_equal(is_edge, is_edge.T):
        raise InvalidInputError(
            "The adjacency matrix is not symmetric. Give `directed` as true, for edges from rows to columns, "
            "or as false."
        )
    np.fill_diagonal(is_edge, False)
    return Sketch(names, np.argwhere(is_edge))
