"""The search for an elimination order with a small total table size."""

import math
import time
from typing import NamedTuple

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.control import Control
from sepset_engine.triangulation import greedy
from sepset_engine.triangulation.cliques import log_table_sizes, maximal_cliques, maximum_cardinality_order
from sepset_engine.triangulation.moral import BYTES_PER_PAIR, neighbours_of
from sepset_engine.triangulation.pieces import retriangulate_pieces

# A step is about one look-up of an edge, and takes about as long as inference spends on a table entry.
_LEAST_STEPS = 60_000
_MOST_STEPS = 25_000_000
_STEPS_PER_CALL = 300_000_000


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


class Search:
    def __init__(self, edges: Ints, log_states: Floats, control: Control) -> None:
        self._edges = edges
        self._neighbours = neighbours_of(edges, len(log_states))
        self._log_states = log_states
        self._control = control
        self._edge_limit = int(control.memory) // BYTES_PER_PAIR
        self._random = np.ones(1, np.int64)
        self._steps = 0

    def follow(self, order: Ints) -> Elimination:
        found = self._follow_within(order, self._edge_limit)
        if found is None:
            raise self._too_large()
        return found

    def run(self, seconds: float | None) -> Elimination:
        started = time.monotonic()
        sweep = maximum_cardinality_order(self._neighbours.offsets, self._neighbours.values)
        best = self._follow_within(sweep, min(64 * len(self._edges), self._edge_limit))
        if best and best.edge_count == len(self._edges):
            return best
        first = self._greedy(greedy.FILL, 0.0, math.inf, _STEPS_PER_CALL)
        if len(first) < len(sweep):
            first = np.concatenate([first, sweep[~np.isin(sweep, first)]])
        best = _better(best, self._follow_within(first, self._edge_limit)) if best else self.follow(first)
        for heuristic in greedy.HEURISTICS[1:]:
            if (left := self._budget(best) - self._steps) > 0:
                order = self._greedy(heuristic, 0.0, best.log_total, left)
                if len(order) == len(sweep):
                    best = _better(best, self._follow_within(order, self._edge_limit))
        while (left := self._budget(best) - self._steps) > 0 or time.monotonic() < started + (seconds or 0):
            self._control.checkpoint("triangulating", 0, 0)
            best = _better(best, self._improve(best, 100, 0.0, left if left > 0 else _MOST_STEPS))
        return best

    def _too_large(self) -> Exception:
        from sepset_engine.errors import TooLargeError

        return TooLargeError(f"The triangulated graph would have over {self._edge_limit:,} edges.")

    def _budget(self, best: Elimination) -> int:
        return int(min(_LEAST_STEPS + math.exp(min(best.log_total, 40)), _MOST_STEPS))

    def _follow_within(self, order: Ints, edge_limit: int) -> Elimination | None:
        tree = maximal_cliques(self._neighbours.offsets, self._neighbours.values, order, edge_limit)
        if tree[-1] > edge_limit:
            return None
        return Elimination(order, *tree, *log_table_sizes(tree[0], tree[1], self._log_states))

    def _greedy(self, heuristic: int, noise: float, log_bound: float, step_limit: int) -> Ints:
        self._control.checkpoint("triangulating", 0, 0)
        ends = self._edges.ravel()
        pairs = np.arange(0, len(ends) + 1, 2)
        order, steps = greedy.eliminate(
            pairs, ends, self._log_states, 0, heuristic, noise, self._random, log_bound, step_limit
        )
        self._steps += steps
        return order

    def _improve(self, tree: Elimination, reach: int, slack: float, step_limit: int) -> Elimination | None:
        order, steps = retriangulate_pieces(
            self._neighbours.offsets,
            self._neighbours.values,
            self._log_states,
            tree.offsets,
            tree.members,
            tree.parents,
            tree.homes,
            tree.log_sizes,
            tree.log_total,
            reach,
            slack,
            self._random,
            step_limit,
        )
        self._steps += steps
        return self._follow_within(order, self._edge_limit)


def _better(best: Elimination, rival: Elimination | None) -> Elimination:
    return rival if rival and rival.log_total <= best.log_total + greedy.TOLERANCE else best
