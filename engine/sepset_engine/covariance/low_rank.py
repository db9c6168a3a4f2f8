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
from sepset_engine.errors import InvalidInputError

_TOLERANCE = 2e-5
_MOST_STEPS = 5000
_MEMORY = 5


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The precision of the observed statistics is sparse − factors factorsᵀ.

    `loss` is the objective without its penalties, and `violation` how far the optimality conditions are from holding.
    """

    sparse: Floats
    factors: Floats
    loss: float
    violation: float


class SparseMinusLowRank:
    """Each solve starts from the last."""

    def __init__(self, sample: Floats, weights: Floats, control: Control) -> None:
        self._sample = sample
        self._lasso = GraphicalLasso(sample.copy(), weights, control)
        self._explained: Floats | None = None

    def solve(self, level: float, rank_penalty: float) -> Decomposition:
        sample, lasso = self._sample, self._lasso
        if not len(sample):
            return Decomposition(sample, sample, 0.0, 0.0)
        shifted = sample - rank_penalty * np.eye(len(sample))
        explained = self._explained
        if explained is None:
            loadings, _ = _hidden_factors(shifted, np.eye(len(sample)), least=2.0)
            explained = loadings @ loadings.T
            lasso.covariance -= explained
        mixer, violation = _Anderson(), level
        for _ in range(_MOST_STEPS):
            np.subtract(sample, explained, out=lasso.sample)
            change = lasso.sweep(level, violation / 30)
            for _ in range(20):
                if change < violation:
                    break
                change = lasso.sweep(level, min(change, violation) / 30)
            sparse = lasso.precision()
            root, failed = lapack.dpotrf(sparse, lower=True)
            if failed:
                violation /= 3
                continue
            loadings, strengths = _hidden_factors(shifted, root, least=1.0)
            implied = loadings @ loadings.T
            violation = max(float(np.abs(implied - explained).max()), change)
            if violation < _TOLERANCE:
                self._explained = implied
                factors = sparse @ loadings / np.sqrt(strengths)
                log_det = 2 * np.log(root.diagonal()).sum() - np.log(strengths).sum()
                loss = np.vdot(sample, sparse) - np.vdot(sample @ factors, factors) - log_det
                return Decomposition(sparse, factors, float(loss), violation)
            explained = mixer.advance(explained, implied)
            if lapack.dpotrf(sample - explained + level / 2 * np.eye(len(sample)), clean=False)[1]:
                explained = mixer.restart(implied)
        raise InvalidInputError(
            "The split into sparse and low-rank parts did not converge. Raise penalty or rank_penalty."
        )


def _hidden_factors(shifted: Floats, root: Floats, least: float) -> tuple[Floats, Floats]:
    """Loadings of the factors, given the Cholesky factor of A, and their eigenvalues, all above `least`."""
    whitened, _ = lapack.dsygst(shifted.T, root, itype=3, lower=True)
    strengths, vectors = eigh(whitened, subset_by_value=(least, np.inf), overwrite_a=True, check_finite=False)
    return blas.dtrsm(1.0, root, vectors, lower=True, trans_a=True) * np.sqrt(strengths - 1), strengths


class _Anderson:
    """Anderson's acceleration of a fixed-point iteration, restarted whenever the residual grows."""

    def __init__(self) -> None:
        self._images: list[Floats] = []
        self._residuals: list[Floats] = []
        self._norm = math.inf

    def restart(self, point: Floats) -> Floats:
        self._images, self._residuals, self._norm = [], [], math.inf
        return point

    def advance(self, point: Floats, image: Floats) -> Floats:
        residual = (image - point).ravel()
        norm = float(np.linalg.norm(residual))
        if norm > 2 * self._norm:
            return self.restart((point + image) / 2)
        self._norm = norm
        self._images = [*self._images[-_MEMORY:], image]
        self._residuals = [*self._residuals[-_MEMORY:], residual]
        residuals = np.array(self._residuals)
        gram = residuals @ residuals.T
        shares = np.linalg.solve(gram + (1e-6 * norm**2 + 1e-300) * np.eye(len(gram)), np.ones(len(gram)))
        return np.tensordot(shares / shares.sum(), self._images, 1)
