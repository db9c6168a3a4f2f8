"""Grows and prunes one graph until no edge or triple is worth adding or dropping."""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.search.candidates import Candidates
from sepset_engine.search.evidence import Costs
from sepset_engine.search.screening import EdgeScreen

MAX_DROPS = 3  # a term dropped this often stays out, which ends any cycle
SCREEN_SLACK = 0.7  # the linear screen is rough, so it asks for only this share of the evidence
FIRST_END = 0.6  # of the evidence, at the first end tested, for the others to be tested too
MARGINAL = 0.5  # of the evidence, with nothing held fixed, for a triple to be tested in the graph
SECURE = 3
NEAR_MISS = 0.6  # a candidate with this share of the evidence is tried again when its nodes change


class Stepwise:
    def __init__(self, candidates: Candidates, screen: EdgeScreen, costs: Costs, required: Ints) -> None:
        self._candidates, self._screen, self._costs = candidates, screen, costs
        self._required = candidates.include(required)
        self._screened = np.zeros_like(candidates.versions)
        self._screened_at = np.inf
        self._lost = np.zeros(len(candidates.versions) + 1, bool)  # the spare place is an edge's third member
        self.edge_cost = costs.edge(len(candidates.versions))
        screen.exclude(required)
        candidates.switch(self._required, True)

    def start(self) -> None:
        """From the edges that linear regressions choose at both ends, which spares most rounds of tests."""
        candidates = self._candidates
        nodes = np.arange(len(candidates.versions))
        pairs = self._screen.propose(nodes, candidates.neighbours(), 10**-self.edge_cost)
        keys, votes = np.unique(pairs.min(axis=1) * len(nodes) + pairs.max(axis=1), return_counts=True)
        agreed = np.column_stack(np.divmod(keys[votes == 2], len(nodes)))
        self._screen.exclude(agreed)
        candidates.switch(candidates.include(agreed), True)
        candidates.test(candidates.active)

    def converge(self, thorough: bool) -> None:
        candidates = self._candidates
        while True:
            self.edge_cost = self._costs.edge(int(np.count_nonzero(candidates.active & candidates.is_edge)))
            self._prune()
            if self._grow():
                continue
            candidates.test(candidates.active & (candidates.evidence < SECURE * self._cost()) if not thorough else candidates.active)
            if not self._failing().any():
                return

    def offer(self, triples: Ints) -> None:
        triples = np.unique(triples, axis=0)
        evidence = self._candidates.marginal_evidence(triples)
        offered = self._candidates.include(triples[evidence >= MARGINAL * self._costs.triple])
        self._candidates.evidence[offered] = np.inf

    def settle(self) -> None:
        """Prune at the final cost, and leave every test of the graph up to date."""
        candidates = self._candidates
        self.edge_cost = self._costs.settled_edge(candidates.evidence[candidates.active & candidates.is_edge])
        while self._failing().any():
            self._prune()
            candidates.test(candidates.active)

    def _cost(self) -> Floats:
        return np.where(self._candidates.is_edge, self.edge_cost, self._costs.triple)

    def _failing(self) -> Bools:
        candidates = self._candidates
        implied = candidates.edges_of(np.flatnonzero(candidates.active & ~candidates.is_edge))
        failing = candidates.active & (candidates.evidence < self._cost())
        failing[self._required] = failing[implied] = False
        return failing

    def _prune(self) -> None:
        """Two terms can each make the other look needless, so a node loses only its weakest at a time."""
        candidates = self._candidates
        while True:
            candidates.test(self._failing())
            failing = np.flatnonzero(self._failing())
            if len(failing) == 0:
                return
            taken: set[int] = set()
            dropped = []
            for term in failing[np.argsort((candidates.evidence / self._cost())[failing], kind="stable")]:
                members = set(candidates.members[term].tolist()) - {-1}
                if taken.isdisjoint(members):
                    dropped.append(term)
                    taken |= members
            candidates.switch(np.array(dropped), False)
            self._lost[list(taken)] = True

    def _grow(self) -> bool:
        """Test what the screen proposes, and earlier near misses. False if there was nothing to do."""
        candidates = self._candidates
        if self.edge_cost < 0.9 * self._screened_at:
            self._screened[:], self._screened_at = 0, self.edge_cost
        nodes = np.flatnonzero(self._screened != candidates.versions)
        pairs = self._screen.propose(nodes, candidates.neighbours(), 10 ** -(SCREEN_SLACK * self.edge_cost))
        self._screened[nodes] = candidates.versions[nodes]
        # A proposal that fails may have hidden the next one.
        self._screened[pairs[:, 0]] = 0
        self._screen.exclude(pairs)
        proposed = candidates.include(np.sort(pairs, axis=1))
        hopeful = (candidates.evidence >= NEAR_MISS * self._cost()) | self._lost[candidates.members].any(
            axis=1
        )
        hopeful[proposed] = True
        hopeful &= ~candidates.active & (candidates.drops < MAX_DROPS)
        self._lost[:] = False
        hopeful = candidates.try_out(hopeful, FIRST_END * self._cost())
        passed = np.flatnonzero(hopeful & (candidates.evidence >= self._cost()))
        implied = candidates.edges_of(passed[~candidates.is_edge[passed]])
        self._screen.exclude(candidates.members[implied, :2])
        candidates.switch(np.concatenate([passed, implied]), True)
        return len(passed) + len(proposed) > 0
