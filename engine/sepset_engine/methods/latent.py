"""The graph that is left once a few hidden continuous factors are allowed for."""

import math

import numpy as np

from sepset_engine.control import Control
from sepset_engine.covariance.low_rank import SparseMinusLowRank
from sepset_engine.covariance.repair import repair
from sepset_engine.covariance.statistics import column_correlation
from sepset_engine.methods.penalties import has_unpenalised, penalty_weights, require_non_negative
from sepset_engine.methods.precision import structure_of
from sepset_engine.structure import Constraints, Covariance, Structure
from sepset_engine.table import Table


def latent(data, control, constraints, *, penalty=None, rank_penalty=None):
    correlation = column_correlation(data, control)
    weights = penalty_weights(correlation, constraints)
    repaired = repair(correlation, data.names, definite=has_unpenalised(weights))
    found = SparseMinusLowRank(repaired.correlation.matrix, weights, control).solve(penalty, rank_penalty)
    return structure_of(
        found.sparse, correlation, constraints, repaired.notes, {"hidden_factors": found.factors.shape[1]}
    )
