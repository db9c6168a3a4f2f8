"""Γ of continuous variables, which is the Gaussian precision, and its factorization over cliques."""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import splu

from sepset_engine.arrays import Floats, Ragged
from sepset_engine.control import Control
from sepset_engine.covariance.gaussian_fit import fit_gaussian
from sepset_engine.covariance.pattern import Pattern
from sepset_engine.errors import InvalidInputError
from sepset_engine.gamma.gaussian_verdict import judge_gaussian
from sepset_engine.gamma.request import SELECTION, Factorization, Request, Solution
from sepset_engine.gamma.statistics import all_pairs
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.graph import Graph
from sepset_engine.structure import Covariance
from sepset_engine.table import Table
from sepset_engine.triangulation.moral import neighbours_of


def exact_gaussian(model: GaussianModel, control: Control) -> Solution:
    pattern = Pattern.of(np.ones(len(model.variables), np.int64), model.edges)
    values = np.append(model.diagonal, model.off_diagonal)
    density = _factorize(pattern, values, model.means, control)
    return Solution(pattern.to_blocks(values), "vertices", "exact", factorization=density)


def estimate_gaussian(data: Table | Covariance, graph: Graph, request: Request, control: Control) -> Solution:
    """The maximum-likelihood precision: on the graph or, if unconstrained, on the complete graph."""
    fit = on_graph = fit_gaussian(data, graph.edges, control)
    if not len(fit.means):
        raise InvalidInputError("Every column is constant or empty, so there are no statistics.")
    estimate = SELECTION
    if request.estimate == "unconstrained":
        fit, estimate = fit_gaussian(data, all_pairs(len(graph.nodes), control), control), "unconstrained"
    found = fit.selection
    solution = Solution(
        fit.gamma,
        "vertices",
        estimate,
        shrinkage=found.shrinkage,
        factorization=_factorize(found.covariance.pattern, found.values, fit.means, control),
        notes=found.notes,
    )
    if request.test is False:
        return solution
    return replace(solution, verdict=judge_gaussian(data, on_graph, request, control))


def _factorize(pattern: Pattern, values: Floats, means: Floats, control: Control) -> Factorization:
    """Each entry of the precision goes to the first clique that holds it.

    A graph can have exponentially many maximal cliques, so only enough are found to hold every entry.
    """
    count, present = len(pattern.widths), np.diff(pattern.starts) > 0
    pairs = np.column_stack([pattern.rows, pattern.columns])[present]
    left: dict[tuple[int, ...], float] = dict(zip(map(tuple, pairs.tolist()), values.tolist(), strict=True))
    neighbours = [set(own.tolist()) for own in neighbours_of(pairs[pairs[:, 0] != pairs[:, 1]], count)]
    cliques: list[list[int]] = []
    potentials: list[Floats] = []
    for a, b in sorted(left):
        if (a, b) not in left:
            continue
        control.checkpoint("factorizing", len(values) - len(left), len(values))
        members, candidates = {a, b}, neighbours[a] & neighbours[b]
        while candidates:
            members.add(member := min(candidates))
            candidates = candidates & neighbours[member]
        clique = sorted(members)
        upper = np.array([[left.pop((i, j), 0.0) for j in clique] for i in clique])
        cliques.append(clique)
        potentials.append((upper + np.triu(upper, 1).T).ravel())
    pivots = splu(pattern.to_sparse(values), "MMD_AT_PLUS_A", diag_pivot_thresh=0).U.diagonal()
    log_constant = float(np.log(np.abs(pivots) / (2 * np.pi)).sum()) / 2
    return Factorization(Ragged.of(cliques), np.concatenate(potentials), means, log_constant)
