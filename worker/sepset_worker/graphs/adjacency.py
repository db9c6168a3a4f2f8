"""A graph as a square matrix, in which every entry off the diagonal that is not zero is an edge."""

from functools import cache
from itertools import dropwhile

import numpy as np

from sepset_engine.errors import InvalidInputError
from sepset_worker.graphs.building import Sketch
from sepset_worker.tables.layout import Row
from sepset_worker.tables.spelling import any_number

_TRUTHS = {"": 0.0, "false": 0.0, "true": 1.0}


def read_adjacency(rows: list[Row], directed: bool | None) -> Sketch | None:
    """None if the rows are not such a matrix."""
    grid = [row.cells for row in dropwhile(lambda row: len(row.cells) == 1 or row.cells[0][:2] == "# ", rows)]
    if len(grid) < 3 or len(grid) - len(grid[0]) not in (0, 1):
        return None
    first, *below = grid
    header = first[len(first) - len(below) :]
    # Among numbers alone, the first column of a symmetric matrix would pass for names.
    has_names = not first[0] or any_number(header[0]) is None or len(first) == len(below)
    is_labelled = has_names and header == tuple(cells[0] for cells in below)
    if is_labelled:
        names, entries = list(header), [cells[1:] for cells in below]
    elif len(grid) > len(first):
        names, entries = list(first), below
    else:
        names, entries = list(map(str, range(len(grid)))), grid
    size, number = len(names), cache(lambda cell: _TRUTHS.get(cell.lower(), any_number(cell)))
    if len(set(names)) < size or any(len(cells) > size for cells in entries):
        return None
    if not is_labelled and any(len(cells) < size for cells in entries):
        return None
    values = np.zeros((size, size))
    for at, cells in enumerate(entries):
        if None in (numbers := list(map(number, cells))):
            return None
        values[at, : len(cells)] = numbers
    is_symmetric = np.array_equal(values != 0, values.T != 0)
    # A short edge list of numbers can be square too.
    is_binary = size > 2 and np.isin(values, (0, 1)).all()
    is_plain = is_binary or (size > 2 and np.allclose(values, values.T))
    if not (is_plain or (is_labelled and (not first[0] or any_number(names[0]) is None))):
        return None
    if directed is None and not is_symmetric:
        raise InvalidInputError(
            "The adjacency matrix is not symmetric. Give `directed` as true, for edges from rows to columns, "
            "or as false."
        )
    np.fill_diagonal(values, 0)
    return Sketch(names, [(names[row], names[column]) for row, column in np.argwhere(values).tolist()])
