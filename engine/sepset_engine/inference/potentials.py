"""A plan loaded with factor values, ready for any number of cases."""

from functools import cached_property
from typing import Self

import numpy as np

from sepset_engine.arrays import Codes, Floats
from sepset_engine.inference.layout import Entries, Links
from sepset_engine.inference.loading import absorb, rescale_tables
from sepset_engine.inference.passing import WIDEST_SPAN, Forest, Workspace, propagate
from sepset_engine.inference.plan import ENTRY_BYTES, MESSAGE_BYTES, Plan

# Past this many entries, products are found again on the way down instead of being kept.
KEPT_ENTRIES = 1 << 23
_NO_BLOCKS = np.zeros(0, np.int64)


class Potentials:
    """The product of linked tables and, if given, of earlier potentials. Threads may share it.

    Values are held as they are while a float64 can hold every product, and otherwise as logarithms.
    """

    def __init__(self, plan: Plan, links: Links, tables: Floats, earlier: "Potentials | None" = None) -> None:
        self.plan = plan
        self._links, self._tables, self._earlier = links, np.array(tables, np.float64), earlier
        self._spans: Floats = earlier._spans.copy() if earlier else np.zeros(len(plan.tree.cliques))
        self._scaled = self._tables.copy()
        self._log_scale: float = rescale_tables(links, self._scaled, self._spans)
        self._log_scale += earlier._log_scale if earlier else 0.0
        self._plain = self._load(logs=False) if self._spans.max() <= WIDEST_SPAN else None

    @classmethod
    def of(cls, plan: Plan, values: Floats) -> Self:
        return cls(plan, plan.factors, values)

    @property
    def entries(self) -> int:
        """How many of the cliques' entries are not zero."""
        return int((self._plain or self._logarithmic).entries.first[-1])

    @property
    def thread_bytes(self) -> int:
        """At most what each thread's message passing allocates."""
        messages = int(self.plan.to_parents.offsets[-1])
        return MESSAGE_BYTES * messages + ENTRY_BYTES * min(self.entries, KEPT_ENTRIES)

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
        return self._propagate(cases, np.require(weights, np.float64, "CW"), False, wanted, sums), sums[0]

    def modes(self, cases: Codes) -> tuple[Floats, Codes]:
        """Each case's largest log value, and the case completed so as to reach it, if it is possible."""
        completed = np.array(cases, np.int16, order="C")
        return self._propagate(completed, np.ones(0), True, self.plan.nothing, np.zeros((1, 0))), completed

    def _propagate(self, cases: Codes, weights: Floats, maxima: bool, wanted: Links, out: Floats) -> Floats:
        cases = np.require(cases, np.int16, "CW")
        log_z, rows = np.empty(len(cases)), np.arange(len(cases))
        keep = len(wanted.tables) > 0
        if forest := self._plain:
            propagate(forest, self._workspace(forest, keep), cases, rows, weights, maxima, wanted, out, log_z)
            log_z += self._log_scale
            rows = rows[np.isnan(log_z)]
        if len(rows):
            forest = self._logarithmic
            propagate(forest, self._workspace(forest, keep), cases, rows, weights, maxima, wanted, out, log_z)
        return log_z

    def _workspace(self, forest: Forest, keep: bool) -> Workspace:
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
        return self._load(logs=True)

    def _load(self, logs: bool) -> Forest:
        plan, earlier = self.plan, self._earlier
        with np.errstate(divide="ignore"):
            tables = np.log(self._tables) if logs else self._scaled
        if earlier:
            old = (earlier._plain if earlier._plain and not logs else earlier._logarithmic).entries
        else:
            old = Entries(_NO_BLOCKS, plan.layout.low_codes, np.full(self._block_size, 0.0 if logs else 1.0))
        # Pages past the last non-zero entry are never touched, so they cost no memory.
        new = _room(len(plan.layout.block_codes) + 1, old.first[-1] if earlier else plan.size)
        absorb(plan.layout, old, self._links, tables, logs, new)
        return Forest(plan.layout, plan.to_parents, plan.to_children, new, self._spans, logs)


def _room(blocks: int, entries: int) -> Entries:
    return Entries(np.empty(blocks, np.int64), np.empty(entries, np.uint16), np.empty(entries))
