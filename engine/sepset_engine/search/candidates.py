"""Every edge and triple that the search has looked at, with the latest test at each of its ends."""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints, Ragged, offsets_of
from sepset_engine.control import Control
from sepset_engine.search.coding import Coding
from sepset_engine.search.evidence import evidence_of
from sepset_engine.search.likelihood_ratio import DEVIANCE, FIGURES, ROWS, SLOPE, test_terms
from sepset_engine.search.screening import batches

_OTHERS = np.array([[1, 2], [0, 2], [0, 1]])
_CELLS_PER_BATCH = 2e6  # tests times rows between checkpoints, and enough to be worth a thread
_END = np.dtype([("version", "i8"), ("fitted", "?"), ("evidence", "f8"), ("gain", "f8"), ("slope", "f8")])


class Candidates:
    """`members` has sorted rows (a, b, c), with c = -1 for an edge. The `active` ones are the graph.

    A node's version counts the changes to its neighbourhood; a test made at an older one is stale.
    """

    def __init__(self, coding: Coding, control: Control, robust: bool) -> None:
        self._sample, self._control, self._robust = coding.sample, control, robust
        self._count = len(coding.columns)
        states = self._sample.states
        inverse = np.divide(1, coding.shares, out=np.zeros_like(coding.shares), where=coding.shares > 0)
        sparsity = np.where(coding.ordered, 3.0, (inverse.sum(axis=1) - 1) / np.maximum(states - 1, 1))
        self._sparsity = np.append(np.minimum(sparsity, 3.0 * states), 1.0)
        self._ends = np.empty((0, 3), _END)
        self.versions = np.ones(self._count, np.int64)
        self.members: Ints = np.empty((0, 3), np.int64)
        self.active: Bools = np.empty(0, bool)
        self.drops: Ints = np.empty(0, np.int64)
        self.evidence: Floats = np.empty(0)

    @property
    def is_edge(self) -> Bools:
        return np.asarray(self.members[:, 2] < 0)

    @property
    def stale(self) -> Bools:
        return np.asarray(self._stale_ends().any(axis=1))

    def include(self, terms: Ints) -> Ints:
        """The index of each sorted pair or triple. New ones start inactive and untested."""
        members = np.full((len(terms), 3), -1)
        members[:, : terms.shape[1]] = terms
        known = len(self.members)
        members = np.concatenate([self.members, members])
        keys = (members[:, 0] * self._count + members[:, 1]) * (self._count + 1) + members[:, 2]
        _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        new = first >= known
        added = np.count_nonzero(new)
        self.members = np.concatenate([self.members, members[first[new]]])
        self._ends = np.concatenate([self._ends, np.zeros((added, 3), _END)])
        self.active = np.append(self.active, np.zeros(added, bool))
        self.drops = np.append(self.drops, np.zeros(added, np.int64))
        self.evidence = np.append(self.evidence, np.zeros(added))
        first[new] = np.arange(known, known + added)
        return first[copy_of[known:]]

    def edges_of(self, triples: Ints) -> Ints:
        return self.include(self.members[triples][:, _OTHERS].reshape(-1, 2)) if len(triples) else triples

    def switch(self, terms: Ints, active: bool) -> None:
        """A term's own test compares the same two fits after as before, if it is the only change at a node."""
        terms = np.unique(terms[self.active[terms] != active])
        members = self.members[terms]
        self.active[terms] = active
        self.drops[terms] += not active
        self.versions += np.bincount(members[members >= 0], minlength=self._count)
        self._ends["version"][terms] += self._ends["version"][terms] > 0

    def neighbours(self) -> Ragged:
        offsets, others = self._by_node(self.active & self.is_edge)
        return Ragged(offsets, others[:, 0].copy())

    def test(self, chosen: Bools) -> None:
        """Bring the tests of the chosen terms up to date."""
        self._test_ends(self._stale_ends() & chosen[:, None])

    def try_out(self, chosen: Bools, least: Floats) -> Bools:
        """Test the chosen terms, and say which were tested in full.

        The end with the fewest neighbours goes first, and a term with under the `least` evidence there
        goes no further.
        """
        degrees = np.append(np.diff(self._by_node(self.active)[0]), len(self.active) + 1)[self.members]
        first = degrees.argmin(axis=1)[:, None] == np.arange(3)
        self._test_ends(self._stale_ends() & first & chosen[:, None])
        ends = self._ends[first]
        promising = chosen & ((ends["evidence"] >= least) | ~ends["fitted"])
        self.test(promising)
        return np.asarray(promising)

    def marginal_evidence(self, triples: Ints) -> Floats:
        """For three-way interaction when no other column is held fixed, which is quick to test."""
        # As a response, a column with few states is the cheapest, and a continuous one cheaper still.
        end = self._sample.classes[triples].argmin(axis=1)
        place = np.arange(len(triples))
        no_terms = (np.zeros(self._count + 1, np.int64), np.empty((0, 2), np.int64))
        results = self._run(triples[place, end], triples[place[:, None], _OTHERS[end]], *no_terms)
        return evidence_of(results, self._sparsity[triples].prod(axis=1), self._robust)

    def strengths(self) -> tuple[Floats, Floats]:
        """Each term's size and sign. The size, sqrt(1 - exp(-G²/n)), is a Gaussian partial correlation's."""
        return np.sqrt(-np.expm1(-self._mean("gain"))), np.where(self._mean("slope") < 0, -1.0, 1.0)

    def _test_ends(self, chosen: Bools) -> None:
        term, end = np.nonzero(chosen)
        if len(term) == 0:
            return
        # Active terms go first, since they can share one fit.
        order = np.lexsort((~self.active[term], self.members[term, end]))
        term, end = term[order], end[order]
        nodes, trials = self.members[term, end], self.members[term[:, None], _OTHERS[end]]
        results = self._run(nodes, trials, *self._by_node(self.active))
        sparsity = self._sparsity[self.members[term]].prod(axis=1)
        ends = self._ends
        ends["version"][term, end] = self.versions[nodes]
        ends["fitted"][term, end] = results[:, ROWS] > 0
        ends["evidence"][term, end] = evidence_of(results, sparsity, self._robust)
        ends["gain"][term, end] = np.maximum(results[:, DEVIANCE], 0) / np.maximum(results[:, ROWS], 1e-9)
        ends["slope"][term, end] = np.sign(results[:, SLOPE]) * ends["gain"][term, end]
        self.evidence = self._mean("evidence")

    def _run(self, nodes: Ints, trials: Ints, offsets: Ints, model: Ints) -> Floats:
        results = np.zeros((len(nodes), FIGURES))

        def run(batch: range) -> None:
            cuts = batch.start + 1 + np.flatnonzero(np.diff(nodes[batch.start : batch.stop]))
            for start, stop in zip([batch.start, *cuts.tolist()], [*cuts.tolist(), batch.stop], strict=True):
                self._control.checkpoint("Testing edges", start, len(nodes))
                node = nodes[start]
                terms = model[offsets[node] : offsets[node + 1]]
                test_terms(self._sample, node, terms, trials[start:stop], results[start:stop])

        self._control.map(run, batches(len(nodes), int(_CELLS_PER_BATCH / len(self._sample.weights)) + 8))
        return results

    def _mean(self, figure: str) -> Floats:
        return np.asarray(self._ends[figure].sum(axis=1) / np.maximum(self._ends["fitted"].sum(axis=1), 1))

    def _stale_ends(self) -> Bools:
        return np.asarray((self.members >= 0) & (self._ends["version"] != self.versions[self.members]))

    def _by_node(self, chosen: Bools) -> tuple[Ints, Ints]:
        """The chosen terms at each node, as their other members: offsets, and the rows they delimit."""
        term, end = np.nonzero((self.members >= 0) & chosen[:, None])
        nodes = self.members[term, end]
        others = self.members[term[:, None], _OTHERS[end]][np.argsort(nodes, kind="stable")]
        return offsets_of(np.bincount(nodes, minlength=self._count)), others
