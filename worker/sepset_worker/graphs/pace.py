"""The `.gr` format of the PACE treewidth challenge."""

import re

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_worker.graphs.building import Sketch

PROBLEM_LINE = re.compile(r"p\s+tw\s+([0-9]{1,18})\s+([0-9]{1,18})")
_BYTES_PER_NODE = 400


def read_pace(text: str, control: Control) -> Sketch:
    """Nodes are named "1", "2", ..."""
    lines = (
        (number, line)
        for number, line in enumerate(map(str.strip, text.splitlines()), 1)
        if line and line[0] != "c"
    )
    problem = PROBLEM_LINE.fullmatch(next(lines, (0, ""))[1])
    if not problem:
        raise InvalidInputError("A PACE file starts with the line 'p tw VERTICES EDGES', after any comments.")
    node_count, edge_count = map(int, problem.groups())
    control.require_memory(node_count * _BYTES_PER_NODE, f"A graph of {node_count:,} nodes")
    sketch = Sketch(list(map(str, range(1, node_count + 1))))
    known = set(sketch.nodes)
    for number, line in lines:
        ends = line.split()
        if len(ends) != 2 or not known.issuperset(ends):
            raise InvalidInputError(
                f"Line {number} should be two vertices from 1 to {node_count}, not {line[:60]!r}."
            )
        sketch.edges.append((ends[0], ends[1]))
    if len(sketch.edges) != edge_count:
        raise InvalidInputError(f"It declares {edge_count:,} edges, but has {len(sketch.edges):,}.")
    return sketch
