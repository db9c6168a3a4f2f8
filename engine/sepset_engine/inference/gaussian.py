"""Conditional distributions of a Gaussian model, from sparse factors of its precision Q.

Given the observed variables O, the free ones F have precision Q_FF and mean μ_F − Q_FF⁻¹ Q_FO (x_O − μ_O).
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.inference.gaussian_kernels import filled_columns, inverse_diagonal


class Gaussian:
    """Cases have a column per variable, with NaN where it is unobserved. Threads may share this."""

    def __init__(self, model: GaussianModel) -> None:
        self.model = model
        count, (a, b) = len(model.variables), model.edges.reshape(-1, 2).T
        nodes = np.arange(count)
        places = np.concatenate([nodes, a, b]), np.concatenate([nodes, b, a])
        values = np.concatenate([model.diagonal, model.off_diagonal, model.off_diagonal])
        self.precision = csc_array((values, places), shape=(count, count))
        self._columns = np.repeat(nodes, np.diff(self.precision.indptr))
        self.log_constant = Conditional(self, np.ones(count, np.bool_)).log_peak(None, Control())

    @property
    def nbytes(self) -> int:
        return 32 * int(self.precision.nnz)

    def submatrix(self, free: Bools) -> csc_array:
        """Q_FF. SciPy's own slicing takes longer than factoring a small one."""
        kept, place = free[self.precision.indices] & free[self._columns], np.cumsum(free) - 1
        starts = np.searchsorted(place[self._columns[kept]], np.arange(place[-1] + 2)).astype(np.int32)
        rows = place[self.precision.indices[kept]].astype(np.int32)
        return csc_array((self.precision.data[kept], rows, starts), shape=(place[-1] + 1,) * 2)


class Conditional:
    """The model, given values of the variables that are not `free`."""

    def __init__(self, gaussian: Gaussian, free: Bools) -> None:
        self._gaussian, self._free, self._size = gaussian, free, int(free.sum())
        try:
            # With pivots on the diagonal, this is P Q_FF Pᵀ = L D Lᵀ.
            self._factor = splu(
                gaussian.submatrix(free),
                "MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
            self._pivots = self._factor.U.diagonal()
        except RuntimeError:
            self._pivots = np.zeros(1)
        if (self._pivots <= 0).any() or (self._factor.perm_r != self._factor.perm_c).any():
            raise InvalidInputError("The model's precision matrix is not positive definite.")
        self._log_peak = float(np.log(self._pivots).sum() - self._size * math.log(2 * math.pi)) / 2

    def complete(self, cases: Floats) -> tuple[Floats, Floats]:
        """The cases with their conditional means filled in, and the log density of their observed values."""
        gaussian, free = self._gaussian, self._free
        shifts = np.where(free, 0, cases - gaussian.model.means).T
        shifts[free] = -self._factor.solve((gaussian.precision @ shifts)[free])
        distances = np.einsum("ij,ij->j", shifts, gaussian.precision @ shifts)
        log_densities = gaussian.log_constant - distances / 2 - self._log_peak
        return np.where(free, shifts.T + gaussian.model.means, cases), log_densities

    def log_peak(self, variables: Ints | None, control: Control) -> float:
        """The log density at the mean, of those of the variables that are free. None means all."""
        if variables is None:
            return self._log_peak
        covariance = self.covariance(variables[self._free[variables]], control)
        return -float(np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    def covariance(self, variables: Ints, control: Control) -> Floats:
        size = 32 * len(variables) * len(self._free)
        control.require_memory(size, f"The covariance of {len(variables):,} variables", "Choose fewer.")
        unobserved = np.flatnonzero(self._free[variables])
        places = np.cumsum(self._free)[variables[unobserved]] - 1
        units, covariance = np.zeros((self._size, len(places))), np.zeros((len(variables), len(variables)))
        units[places, np.arange(len(places))] = 1
        covariance[np.ix_(unobserved, unobserved)] = self._factor.solve(units)[places]
        return (covariance + covariance.T) / 2

    def variances(self) -> Floats:
        lower, variances = self._factor.L.tocsr(), np.zeros(len(self._free))
        columns = filled_columns(lower.indptr.astype(np.int64), lower.indices.astype(np.int64), lower.data)
        variances[self._free] = inverse_diagonal(*columns, self._pivots)[self._factor.perm_r]
        return variances

    def draw(self, means: Floats, rows: int, random: np.random.Generator) -> Floats:
        """A row for each variable. Noise with covariance Q_FF, once solved against it, has its inverse."""
        noise = np.sqrt(self._pivots)[:, None] * random.standard_normal((rows, self._size)).T
        samples = np.repeat(means[:, None], rows, axis=1)
        samples[self._free] += self._factor.solve((self._factor.L @ noise)[self._factor.perm_r])
        return samples


def patterns(cases: Floats) -> Iterator[tuple[Bools, Ints]]:
    """Each set of unobserved variables, and the rows that have it."""
    free, groups = np.isnan(cases), dict[bytes, list[int]]()
    for row, bits in enumerate(np.packbits(free, axis=1)):
        groups.setdefault(bits.tobytes(), []).append(row)
    return ((free[rows[0]], np.array(rows)) for rows in groups.values())
