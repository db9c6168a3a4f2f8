"""A precision matrix as sparse minus low rank (Chandrasekaran, Parrilo and Willsky, 2012).

Minimises tr(S(A − L)) − log det(A − L) + Σ penalty |A| + rank_penalty tr L, over L ⪰ 0. For a fixed A the
best L comes from the eigenvalues above 1 of (S − rank_penalty I) A. They give the covariance that the hidden
factors explain, and A is then the graphical lasso of the rest.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, eigh, lapack

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.covariance.graphical_lasso import GraphicalLasso

TOLERANCE = 5e-5
MOST_STEPS = 1000
_MEMORY = 5


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The precision of the observed statistics is sparse − factors factorsᵀ.

    `loss` is the objective without its penalties, and `violation` the last step's largest change.
    """

    sparse: Floats
    factors: Floats
    loss: float
    violation: float


class SparseMinusLowRank:
    """L has at most `rank` factors. Each solve starts from the last; `weights` may change between them."""

    def __init__(self, sample: Floats, weights: Floats, rank: int, control: Control) -> None:
        self._sample, self._rank = sample, rank
        self._lasso = GraphicalLasso(sample.copy(), weights, control)
        self._explained: Floats | None = None
        # Of the last iterate, converged or not.
        self.latest_rank = self.latest_edges = 0

    def solve(
        self, level: float, rank_penalty: float, tolerance: float = TOLERANCE, steps: int = MOST_STEPS
    ) -> Decomposition | None:
        """None if it does not converge."""
        sample, lasso = self._sample, self._lasso
        if not len(sample):
            return Decomposition(sample, sample, 0.0, 0.0)
        shifted = sample - rank_penalty * np.eye(len(sample))
        explained = self._explained
        if explained is None:
            loadings, _ = _hidden_factors(shifted, np.eye(len(sample)), 2.0, self._rank)
            explained = loadings @ loadings.T
            lasso.covariance -= explained
        mixer, violation = _Anderson(), level
        for _ in range(steps):
            np.subtract(sample, explained, out=lasso.sample)
            change = lasso.sweep(level, violation / 3)
            for _ in range(20):
                if change < violation:
                    break
                change = lasso.sweep(level, min(change, violation) / 3)
            sparse = lasso.precision()
            self.latest_edges = (int(np.count_nonzero(sparse)) - len(sparse)) // 2
            root, failed = lapack.dpotrf(sparse, lower=True)
            if failed:
                violation /= 3
                continue
            loadings, strengths = _hidden_factors(shifted, root, 1.0, self._rank)
            implied, self.latest_rank = loadings @ loadings.T, len(strengths)
            violation = max(float(np.abs(implied - explained).max()), change)
            if violation < tolerance:
                self._explained = implied
                factors = sparse @ loadings / np.sqrt(strengths)
                log_det = 2 * np.log(root.diagonal()).sum() - np.log(strengths).sum()
                loss = np.vdot(sample, sparse) - np.vdot(sample @ factors, factors) - log_det
                return Decomposition(sparse, factors, float(loss), violation)
            step = mixer.advance(explained, implied) - explained
            # The lasso's next problem has a solution if its covariance can make the same move.
            while lapack.dpotrf(lasso.covariance - 1.2 * step, clean=False)[1] and step.any():
                step /= 2
            explained = explained + step
        return None


def _hidden_factors(shifted: Floats, root: Floats, least: float, most: int) -> tuple[Floats, Floats]:
    """Loadings of the factors, given the Cholesky factor of A, and their eigenvalues, all above `least`."""
    if not most:
        return np.empty((len(root), 0)), np.empty(0)
    whitened, _ = lapack.dsygst(shifted.T, root, itype=3, lower=True)
    if most < len(root):
        strengths, vectors = eigh(whitened, subset_by_index=(len(root) - most, len(root) - 1))
        strengths, vectors = strengths[strengths > least], vectors[:, strengths > least]
    else:
        strengths, vectors = eigh(whitened, subset_by_value=(least, np.inf))
    return blas.dtrsm(1.0, root, vectors, lower=True, trans_a=True) * np.sqrt(strengths - 1), strengths


class _Anderson:
    """Anderson's acceleration of a fixed-point iteration, restarted whenever the residual grows."""

    def __init__(self) -> None:
        self._images: list[Floats] = []
        self._residuals: list[Floats] = []
        self._norm = math.inf

    def advance(self, point: Floats, image: Floats) -> Floats:
        residual = (image - point).ravel()
        norm = float(np.linalg.norm(residual))
        if norm > 2 * self._norm:
            self._images, self._residuals, self._norm = [], [], math.inf
            return (point + image) / 2
        self._norm = norm
        self._images = [*self._images[-_MEMORY:], image]
        self._residuals = [*self._residuals[-_MEMORY:], residual]
        residuals = np.array(self._residuals)
        gram = residuals @ residuals.T
        shares = np.linalg.solve(
            gram + (1e-6 * norm**2 + 1e-13 * gram.trace() + 1e-100) * np.eye(len(gram)), np.ones(len(gram))
        )
        return np.tensordot(shares / shares.sum(), self._images, 1)
