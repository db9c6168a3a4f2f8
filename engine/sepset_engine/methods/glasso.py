"""The graphical lasso, at a given penalty or the one that EBIC prefers."""

import math

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.covariance.graphical_lasso import GraphicalLasso, Solution, solve_by_components
from sepset_engine.covariance.repair import Repair, log_determinant, repair
from sepset_engine.covariance.statistics import column_correlation
from sepset_engine.errors import InvalidInputError
from sepset_engine.methods.penalties import (
    extended_bic,
    graph_price,
    has_unpenalised,
    penalty_weights,
    require_non_negative,
)
from sepset_engine.methods.precision import structure_of
from sepset_engine.structure import Constraints, Covariance, Structure
from sepset_engine.table import Table

_PATH = np.geomspace(1, 0.01, 100)


def glasso(
    data: Table | Covariance,
    control: Control,
    constraints: Constraints,
    *,
    penalty: float | Floats | None = None,
    ebic_gamma: float = 0.5,
    corruption: float = 0.0,
) -> Structure:
    """Penalties apply to the correlation matrix, off its diagonal blocks. A matrix has one per pair of columns."""
    require_non_negative(ebic_gamma=ebic_gamma, corruption=corruption)
    correlation = column_correlation(data, control, corruption)
    level, base, measures = 1.0, None, {}
    if penalty is None:
        base = correlation.caution
    elif isinstance(penalty, np.ndarray):
        base = correlation.expand(_checked_matrix(penalty, len(data.names)))
    else:
        require_non_negative(penalty=penalty)
        measures["penalty"] = float(penalty)
        # A level of zero would lose the forbidden edges' infinite weights.
        level, base = (float(penalty), None) if penalty else (1.0, np.zeros_like(correlation.matrix))
    weights = penalty_weights(correlation, constraints, base)
    repaired = repair(correlation, data.names, definite=has_unpenalised(weights))
    if penalty is None:
        solution, measures["penalty"], measures["ebic"] = _choose(repaired, weights, ebic_gamma, control)
    else:
        solution = solve_by_components(repaired.correlation.matrix, weights, level, control)
    measures |= {"gap": solution.gap} | repaired.measures
    return structure_of(solution.precision, correlation, constraints, repaired.notes, measures)


def _checked_matrix(penalty: Floats, columns: int) -> Floats:
    if penalty.shape != (columns, columns):
        shape = " × ".join(map(str, penalty.shape))
        raise InvalidInputError(f"The penalty matrix is {shape}, but there are {columns} columns.")
    if not (penalty >= 0).all():
        raise InvalidInputError("Every entry of the penalty matrix must be a number at least 0.")
    if not np.allclose(penalty, penalty.T):
        raise InvalidInputError("The penalty matrix must be symmetric.")
    return np.maximum(penalty, penalty.T)


def _choose(
    repaired: Repair, weights: Floats, ebic_gamma: float, control: Control
) -> tuple[Solution, float, float]:
    """The solution with the least EBIC on the path, its penalty and that EBIC."""
    sample, sample_size = repaired.correlation.matrix, repaired.correlation.sample_size
    size, price = len(sample), graph_price(ebic_gamma, len(sample))
    ratios = np.divide(np.abs(np.triu(sample, 1)), weights, np.zeros_like(sample), where=weights > 0)
    levels = (max(ratios.max(initial=0), 1e-6) * _PATH).tolist()

    def deviance(precision: Floats) -> float:
        return sample_size * (float(np.vdot(sample, precision)) - log_determinant(precision))

    # No point of the path fits better than the saturated model or, if there is none, than its last point.
    if repaired.log_det > -math.inf:
        least = sample_size * (size + repaired.log_det)
    else:
        least = deviance(GraphicalLasso(sample, weights, control).solve(levels[-1]).precision)

    solver = GraphicalLasso(sample, weights, control)
    best = Solution(np.eye(size), 0.0), levels[0], math.inf
    for done, level in enumerate(levels):
        control.checkpoint("penalty path", done, len(levels))
        solution = solver.solve(level)
        edges = (np.count_nonzero(solution.precision != 0) - size) / 2
        ebic = extended_bic(deviance(solution.precision), edges, sample_size, price)
        if ebic < best[2]:
            best = solution, level, ebic
        # Edges can leave the graph as the penalty falls, but only a few.
        if extended_bic(least, 0.95 * edges - 3, sample_size, price) > best[2]:
            break
    return best
