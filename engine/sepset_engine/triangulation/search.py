"""The search for an elimination order with a small total table size."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.control import Control, format_bytes
from sepset_engine.errors import TooLargeError
from sepset_engine.triangulation import greedy
from sepset_engine.triangulation.cliques import log_table_sizes, maximal_cliques, maximum_cardinality_order
from sepset_engine.triangulation.moral import BYTES_PER_PAIR, neighbours_of
from sepset_engine.triangulation.pieces import retriangulate_pieces

# Effort is counted in steps, so that a result can be reproduced. A step is about one look-up of an edge,
# and takes about as long as inference spends on one entry of a table.
_SMALL_SEARCH = 100_000
_LARGE_SEARCH = 20_000_000
_LONGEST_PASS = 300_000_000
# The default search also ends once it has long gone without a gain of this share.
_PATIENCE, _GAIN = 1_000_000, 0.001

# Searching as if every node had this many states makes the widest cliques count most.
_STATES_FOR_WIDTH = 16
_PIECE_CLIQUES = 48
_NOISE = 4.0
# In the last rounds of each cycle a piece may grow by a factor exp(slack), which leads out of local optima.
_CYCLE_ROUNDS, _STRICT_ROUNDS = 100, 85
_SLACKS = (0.15, 0.15, 1.5)
# The order that recognises chordal graphs also suits grids. Elsewhere its fill is vast, and is not awaited.
_SWEEP_GROWTH = 64
_BYTES_PER_ITEM = 400


class Elimination(NamedTuple):
    """An order and the cliques it leaves, as `maximal_cliques` and `log_table_sizes` give them."""

    order: Ints
    offsets: Ints
    members: Ints
    parents: Ints
    homes: Ints
    edge_count: int
    log_sizes: Floats
    log_total: float

    @property
    def width(self) -> int:
        return int(np.diff(self.offsets).max()) - 1


class Search:
    """Greedy elimination under several heuristics, then rounds that triangulate pieces of the tree again."""

    def __init__(self, edges: Ints, states: Floats, control: Control) -> None:
        self._size = len(states) + len(edges)
        control.require_memory(_BYTES_PER_ITEM * self._size, "Triangulating this graph")
        self._edges = edges
        self._neighbours = neighbours_of(edges, len(states))
        # Moves are judged by the guide's state counts, and results by the true ones.
        self._log_states = self._guide = np.log(states)
        are_alike = (states == states[:1]).all()
        self._heuristics = greedy.HEURISTICS[: greedy.WEIGHTED_FILL] if are_alike else greedy.HEURISTICS
        self._control = control
        self._edge_limit = int(control.memory) // BYTES_PER_PAIR
        self._random = np.ones(1, np.int64)
        self._steps = self._pass_steps = self._round = 0

    def follow(self, order: Ints) -> Elimination:
        found = self._follow_within(order, self._edge_limit)
        if found is None:
            raise TooLargeError(
                f"The graph is too wide: triangulated, it would have over {self._edge_limit:,} edges, and "
                f"need more than the limit of {format_bytes(self._control.memory)}."
            )
        return found

    def run(self, seconds: float, narrow: bool) -> Elimination:
        """The reproducible search, then `seconds` more. If `narrow`, those go to lowering the width."""
        best = self._start()
        if best.edge_count == len(self._edges):
            return best
        tree, last_gain = best, self._steps
        while (left := min(self._budget(best), 5 * last_gain + _PATIENCE) - self._steps) > 0:
            self._control.checkpoint("triangulating", 0, 0)
            tree = self._advance(tree, left)
            if tree.log_total < best.log_total - _GAIN:
                last_gain = self._steps
            best = _smaller(best, tree)
        if seconds and narrow:
            return self._narrowest(best, seconds)
        for later in self._trees(tree, seconds):
            best = _smaller(best, later)
        return best

    def _start(self) -> Elimination:
        self._control.checkpoint("triangulating", 0, 0)
        sweep = maximum_cardinality_order(self._neighbours.offsets, self._neighbours.values)
        swept = self._follow_within(sweep, min(_SWEEP_GROWTH * len(self._edges), self._edge_limit))
        if swept and swept.edge_count == len(self._edges):
            return swept
        order = self._greedy(greedy.FILL, math.inf, _LONGEST_PASS + 100 * self._size)
        self._pass_steps = self._steps
        if len(order) < len(sweep):
            # The graph is far too wide for inference, so any order will do for the rest.
            order = np.concatenate([order, sweep[~np.isin(sweep, order)]])
        if swept is None:
            return self.follow(order)
        return _smaller(swept, self._follow_within(order, self._edge_limit) or swept)

    def _budget(self, best: Elimination) -> int:
        """What one pass of inference would cost, but at least some cheap greedy passes."""
        inference = math.exp(min(best.log_total, math.log(_LONGEST_PASS)))
        least = min(30 * self._pass_steps, _SMALL_SEARCH)
        return int(min(least + inference, _LARGE_SEARCH + 2 * min(self._pass_steps, _LARGE_SEARCH)))

    def _narrowest(self, start: Elimination, seconds: float) -> Elimination:
        """The least width, and then the least total size, among trees no larger than the first."""
        best, self._guide = start, np.full(len(self._guide), math.log(_STATES_FOR_WIDTH))
        for tree in self._trees(self.follow(start.order), seconds):
            log_sizes, log_total = log_table_sizes(tree.offsets, tree.members, self._log_states)
            found = tree._replace(log_sizes=log_sizes, log_total=log_total)
            if log_total <= start.log_total and (found.width, log_total) < (best.width, best.log_total):
                best = found
        return best

    def _trees(self, tree: Elimination, seconds: float) -> Iterator[Elimination]:
        started = time.monotonic()
        while (spent := time.monotonic() - started) < seconds:
            self._control.checkpoint("searching", int(100 * spent / seconds), 100)
            tree = self._advance(tree, min(_LARGE_SEARCH + 2 * self._pass_steps, _LONGEST_PASS))
            yield tree

    def _advance(self, tree: Elimination, step_limit: int) -> Elimination:
        self._round += 1
        if self._round < len(self._heuristics):
            order = self._greedy(self._heuristics[self._round], tree.log_total, step_limit)
        else:
            cycle, phase = divmod(self._round, _CYCLE_ROUNDS)
            slack = 0.0 if phase < _STRICT_ROUNDS else _SLACKS[cycle % len(_SLACKS)]
            order = self._retriangulate(tree, slack, step_limit)
        return (len(order) == len(tree.order) and self._follow_within(order, self._edge_limit)) or tree

    def _follow_within(self, order: Ints, edge_limit: int) -> Elimination | None:
        tree = maximal_cliques(self._neighbours.offsets, self._neighbours.values, order, edge_limit)
        if tree[-1] > edge_limit:
            return None
        return Elimination(order, *tree, *log_table_sizes(tree[0], tree[1], self._guide))

    def _greedy(self, heuristic: int, log_bound: float, step_limit: int) -> Ints:
        ends = self._edges.ravel()
        pairs = np.arange(0, len(ends) + 1, 2)
        order, steps = greedy.eliminate(
            pairs, ends, self._guide, 0, heuristic, 0.0, self._random, log_bound, step_limit
        )
        self._steps += steps
        return order

    def _retriangulate(self, tree: Elimination, slack: float, step_limit: int) -> Ints:
        order, steps = retriangulate_pieces(
            self._neighbours.offsets,
            self._neighbours.values,
            self._guide,
            tree.offsets,
            tree.members,
            tree.parents,
            tree.homes,
            tree.log_sizes,
            tree.log_total,
            _PIECE_CLIQUES,
            slack,
            _NOISE,
            self._random,
            step_limit,
        )
        self._steps += steps + tree.edge_count
        return order


def _smaller(best: Elimination, rival: Elimination) -> Elimination:
    gain = best.log_total - rival.log_total
    if abs(gain) < greedy.TOLERANCE:
        gain = best.log_sizes.max() - rival.log_sizes.max()
    return rival if gain > greedy.TOLERANCE else best
