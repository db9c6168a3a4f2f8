"""A plan loaded with factor values, ready for any number of cases."""

from functools import cached_property

import numpy as np

from sepset_engine.arrays import Codes, Floats
from sepset_engine.inference.batches import Batching
from sepset_engine.inference.layout import Entries, Links
from sepset_engine.inference.loading import absorb, rescale_tables
from sepset_engine.inference.passing import WIDEST_SPAN, Forest, Workspace, propagate
from sepset_engine.inference.plan import ENTRY_BYTES, MESSAGE_BYTES, Plan

# Past this many entries, products are found again on the way down instead of being kept.
KEPT_ENTRIES = 1 << 23
_ENTRIES_PER_CALL = 1 << 26
_CELLS_PER_CALL = 1 << 18


class Potentials:
    """The product of the factors in each clique. Threads may share it.

    Values are held as they are while a float64 can hold every product, and otherwise as logarithms. For a
    `single_use`, they are never held in both ways at once.
    """

    def __init__(self, plan: Plan, values: Floats, *, single_use: bool = False) -> None:
        self.plan, self._single_use = plan, single_use
        self._values, self._spans = values, np.zeros(len(plan.tree.cliques))
        self._spare: dict[bool, Workspace] = {}
        scaled = np.array(values, np.float64)
        self._log_scale = rescale_tables(plan.factors, scaled, self._spans)
        self._plain = self._load(scaled, logs=False) if self._spans.max() <= WIDEST_SPAN else None

    @cached_property
    def batching(self) -> Batching:
        entries = int((self._plain or self._logarithmic).entries.first[-1])
        messages, states = int(self.plan.to_parents.offsets[-1]), int(self.plan.layout.state_counts.sum())
        rows = min(_ENTRIES_PER_CALL // (entries + messages), _CELLS_PER_CALL // states)
        return Batching(max(1, rows), MESSAGE_BYTES * messages + ENTRY_BYTES * min(entries, KEPT_ENTRIES))

    def log_z(self, cases: Codes) -> Floats:
        """For each case, the log of the sum over all that it leaves unobserved; -inf if it is impossible."""
        return self.marginals(cases, self.plan.nothing)[0]

    def marginals(self, cases: Codes, wanted: Links) -> tuple[Floats, Floats]:
        """Each case's log Z, and its row of the wanted marginals, which are zeros if it is impossible."""
        marginals = np.zeros((len(cases), wanted.offsets[-1]))
        return self._propagate(cases, np.ones(len(cases)), False, wanted, marginals), marginals

    def weighted_marginals(self, cases: Codes, weights: Floats, wanted: Links) -> tuple[Floats, Floats]:
        """Each case's log Z, and the weighted sum of the possible cases' marginals."""
        sums = np.zeros((1, wanted.offsets[-1]))
        return self._propagate(cases, np.require(weights, np.float64, ["C", "W"]), False, wanted, sums), sums[
            0
        ]

    def modes(self, cases: Codes) -> tuple[Floats, Codes]:
        """Each case's largest log value, and the case completed so as to reach it, if it is possible."""
        completed = np.array(cases, np.int16, order="C")
        return self._propagate(completed, np.ones(0), True, self.plan.nothing, np.zeros((1, 0))), completed

    def _propagate(self, cases: Codes, weights: Floats, maxima: bool, wanted: Links, out: Floats) -> Floats:
        cases = np.require(cases, np.int16, ["C", "W"])
        log_z, rows = np.empty(len(cases)), np.arange(len(cases))
        keep = len(wanted.tables) > 0
        # A workspace is used again, as touching fresh pages can cost more than a whole pass.
        work = self._spare.pop(keep, None) or self._workspace(keep)
        if self._plain:
            propagate(self._plain, work, cases, rows, weights, maxima, wanted, out, log_z)
            log_z += self._log_scale
            rows = rows[np.isnan(log_z)]
        if len(rows):
            if self._single_use:
                self._plain = None
            propagate(self._logarithmic, work, cases, rows, weights, maxima, wanted, out, log_z)
        if not self._single_use:
            self._spare[keep] = work
        return log_z

    def _workspace(self, keep: bool) -> Workspace:
        forest = self._plain or self._logarithmic
        cliques, messages = len(self._spans), forest.to_parents.offsets[-1]
        first = forest.entries.first
        kept = keep and first[-1] <= KEPT_ENTRIES
        products = _room(len(first), first[-1]) if kept else _room(0, self._block_size)
        downward = np.empty(messages if keep else 0)
        return Workspace(np.empty(messages), downward, np.empty(cliques), np.empty(cliques), products)

    @cached_property
    def _block_size(self) -> int:
        return int(np.diff(self.plan.layout.first_low).max())

    @cached_property
    def _logarithmic(self) -> Forest:
        with np.errstate(divide="ignore"):
            return self._load(np.log(self._values, dtype=np.float64), logs=True)

    def _load(self, tables: Floats, logs: bool) -> Forest:
        plan = self.plan
        # Pages past the last non-zero entry are never touched, so they cost no memory.
        entries = _room(len(plan.layout.block_codes) + 1, plan.size)
        depths = int(plan.tree.cliques.lengths.max())
        absorb(plan.layout, plan.factors, tables, logs, _room(depths, depths * self._block_size), entries)
        return Forest(plan.layout, plan.to_parents, plan.to_children, entries, self._spans, logs)


def _room(blocks: int, entries: int) -> Entries:
    return Entries(np.empty(blocks, np.int64), np.empty(entries, np.uint16), np.empty(entries))
