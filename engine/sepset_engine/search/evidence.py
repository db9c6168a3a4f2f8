"""How strong the case for a term is, and how strong it must be. Evidence is -log10 of a p-value."""

from math import comb, log10, sqrt

import numpy as np
from scipy.special import chdtrc, chdtri, gammaln

from sepset_engine.arrays import Floats
from sepset_engine.search.likelihood_ratio import DEGREES, DEVIANCE, DISPERSION, PARAMETERS, ROWS

FALSE_SHARE = 0.012  # of the edges, at most, are expected to be chance
CHANCE_PER_WEAK_EDGE = 0.1


def chi_square_evidence(statistic: Floats, degrees: Floats) -> Floats:
    tail = chdtrc(degrees, statistic)
    evidence = -np.log(np.maximum(tail, 1e-300))
    far = tail <= 1e-300
    x, a = statistic[far] / 2, degrees[far] / 2
    evidence[far] = x - a * np.log(x) + gammaln(a) + np.log(x - a + 1)
    return np.asarray(evidence / np.log(10))


def evidence_of(results: Floats, sparsity: Floats, robust: bool) -> Floats:
    """The evidence of likelihood-ratio tests, corrected for what makes them too large in small samples.

    That is the number of other parameters (Bartlett), thin cells (Williams, through `sparsity`), and, if
    `robust`, a continuous response whose noise grows with the tested feature by more than chance.
    """
    rows, degrees = np.maximum(results[:, ROWS], 1e-9), np.maximum(results[:, DEGREES], 1)
    statistic = np.maximum(results[:, DEVIANCE], 0) * np.maximum(1 - (results[:, PARAMETERS] + 1) / rows, 0)
    statistic /= 1 + np.minimum(sparsity / (6 * rows), 0.25)
    if robust:
        statistic /= np.maximum(results[:, DISPERSION] - 4 / np.sqrt(rows), 1)
    return chi_square_evidence(statistic, degrees)


class Costs:
    """The evidence that a term needs, set so that chance alone is expected to add only so many."""

    def __init__(self, columns: int, size: float, strictness: float) -> None:
        self._pairs = comb(columns, 2)
        self._size = size
        self._strictness = strictness
        # Falls with the sample size, so that the search is consistent.
        self._least_chance = min(3 / sqrt(size), 0.35)
        self.triple = self._cost(self._least_chance / 3, comb(columns, 3))

    def edge(self, edges: int) -> float:
        share = FALSE_SHARE * max(1.0, 1000 / self._size) ** 0.5
        return self._cost(max(self._least_chance, min(share, 0.05) * edges), self._pairs - edges)

    def settled_edge(self, evidence: Floats) -> float:
        """The cost once the edges are known. When few are near the cost, those few are likely chance.

        An edge is as likely true as false where true and false ones are equally dense, on the scale of
        z-scores. The density of true ones is taken from the count just above the cost.
        """
        lenient = self.edge(len(evidence))
        z = sqrt(chdtri(1, 10.0 ** -min(lenient, 300)))
        weak = np.count_nonzero(evidence < _one_degree_evidence((z + 2) ** 2))
        chance = max(self._least_chance, CHANCE_PER_WEAK_EDGE * (weak - 1))
        return max(lenient, self._cost(chance, self._pairs - len(evidence)))

    def _cost(self, chance: float, candidates: int) -> float:
        level = min(chance / max(candidates, 1), 0.05)
        if self._strictness == 1:
            return -log10(level)
        return _one_degree_evidence(self._strictness * chdtri(1, level))


def _one_degree_evidence(statistic: float) -> float:
    return float(chi_square_evidence(np.array([statistic]), np.ones(1))[0])
