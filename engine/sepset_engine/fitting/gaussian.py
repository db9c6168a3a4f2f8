"""Gaussian models: covariance selection, or a regression on each node's parents, with EM for missing cells."""

from dataclasses import replace

import numpy as np

from sepset_engine.arrays import Bools, Floats
from sepset_engine.control import Control
from sepset_engine.covariance.on_graph import covariance_on_graph
from sepset_engine.covariance.selection import select_covariance
from sepset_engine.errors import InvalidInputError
from sepset_engine.fitting.quasi_newton import NotConvergedError
from sepset_engine.fitting.report import Report
from sepset_engine.fitting.terms import parent_sets
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.graph import Graph
from sepset_engine.structure import Covariance
from sepset_engine.table import Table
from sepset_engine.triangulation.moral import moral_edges

MAX_STEPS = 5000

# In standard deviations.
_TOLERANCE = 1e-7
_SINGULAR = 1e-10
_ENTRIES_PER_BATCH = 1 << 21
_LOG_TAU = float(np.log(2 * np.pi))


def fit_gaussian(table: Table, graph: Graph, control: Control) -> tuple[GaussianModel, Report]:
    """Every column is continuous and varies."""
    if all(column.observed.all() for column in table.columns):
        method = "maximum likelihood"
        model, log_likelihood, shrinkage = _maximise(table, graph, control)
    else:
        method = "maximum likelihood with EM"
        model, log_likelihood, shrinkage = _iterate(table, graph, control)
    note = (
        f"The correlations were shrunk toward zero by {100 * shrinkage:.2g}%, since on this graph they are "
        "singular, as happens with duplicate columns or few rows."
    )
    parameters = 2 * len(graph.nodes) + len(graph.edges)
    return model, Report(method, parameters, log_likelihood, notes=(note,) if shrinkage else ())


def _maximise(data: Table | Covariance, graph: Graph, control: Control) -> tuple[GaussianModel, float, float]:
    """The model of complete data, its log-likelihood, and how far the correlations had to be shrunk."""
    if graph.directed:
        return _regress(data, graph, control)
    found, count = select_covariance(data, graph.edges, control), len(graph.nodes)
    model = GaussianModel(graph.nodes, found.means, found.values[:count], graph.edges, found.values[count:])
    return model, found.log_likelihood, found.shrinkage


def _regress(data: Table | Covariance, graph: Graph, control: Control) -> tuple[GaussianModel, float, float]:
    """The precision is the sum over nodes of c cᵀ / variance, where c·x is the node's residual."""
    count, edges = len(graph.nodes), moral_edges(graph, control)
    sample = covariance_on_graph(data, edges, control)
    keys, scales = edges[:, 0] * count + edges[:, 1], np.sqrt(sample.values[:count])
    precision, log_det = np.zeros(len(sample.values)), 0.0
    for node, family in enumerate(parent_sets(graph)[1]):
        control.checkpoint("fitting", node, count)
        low, high = np.minimum.outer(family, family), np.maximum.outer(family, family)
        places = np.where(low == high, low, count + np.searchsorted(keys, low * count + high))
        correlations = sample.values[places] / np.outer(scales[family], scales[family])
        slopes = np.linalg.lstsq(correlations[:-1, :-1], correlations[:-1, -1], rcond=_SINGULAR)[0]
        variance = 1 - slopes @ correlations[:-1, -1]
        if variance < _SINGULAR:
            raise InvalidInputError(
                f"{graph.nodes[node]!r} is an exact linear function of its parents, so it has no Gaussian "
                "density. Leave it out, or give it fewer parents."
            )
        residual = np.append(-slopes, 1) / scales[family]
        precision[places] += np.outer(residual, residual) / variance
        log_det -= np.log(variance) + 2 * np.log(scales[node])
    model = GaussianModel(graph.nodes, sample.means, precision[:count], edges, precision[count:])
    return model, float(sample.sample_size * (log_det - count * (1 + _LOG_TAU)) / 2), 0.0


def _iterate(table: Table, graph: Graph, control: Control) -> tuple[GaussianModel, float, float]:
    count, size = len(graph.nodes), table.sample_size
    control.require_memory(8 * count * (6 * count + 4 * table.rows), "EM for the missing cells")
    rows = np.column_stack([column.values for column in table.columns])
    weights = np.ones(table.rows) if table.weights is None else table.weights
    missing, no_edges = np.isnan(rows), graph.edges[:0]
    start = covariance_on_graph(table, no_edges, control)
    model = GaussianModel(graph.nodes, start.means, 1 / start.values, no_edges, np.empty(0))
    scales, last, shrinkage = np.sqrt(start.values), np.full((count, count), np.inf), 0.0
    for step in range(MAX_STEPS):
        control.checkpoint("EM", step, 0)
        shift, covariance, log_likelihood = _expect(model, rows, missing, weights / size, control)
        change = np.abs(covariance - last) / np.outer(scales, scales)
        if max(change.max(), np.abs(shift / scales).max()) <= _TOLERANCE:
            return model, size * log_likelihood, shrinkage
        # Shrinkage is kept once it is needed, or EM would swing between having it and not.
        shrunk = (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
        fitted, _, more = _maximise(Covariance(graph.nodes, shrunk, size), graph, control)
        model, last = replace(fitted, means=model.means + shift), covariance
        shrinkage += more * (1 - shrinkage)
    raise NotConvergedError("EM")


def _expect(
    model: GaussianModel, rows: Floats, missing: Bools, shares: Floats, control: Control
) -> tuple[Floats, Floats, float]:
    """The completed rows' mean less the model's, their covariance, and the mean log-likelihood."""
    precision, (first, second) = np.diag(model.diagonal), model.edges.T
    precision[first, second] = precision[second, first] = model.off_diagonal
    centred = np.where(missing, 0, rows - model.means)
    pulls, spread = centred @ precision, np.zeros_like(precision)
    twice = np.linalg.slogdet(precision)[1] - _LOG_TAU * len(precision)
    lacking = missing.sum(axis=1)
    for lack in np.unique(lacking[lacking > 0]).tolist():
        alike = np.flatnonzero(lacking == lack)
        for batch in np.array_split(alike, 1 + len(alike) * lack**2 // _ENTRIES_PER_BATCH):
            control.checkpoint("EM", 0, 0)
            cells = np.nonzero(missing[batch])[1].reshape(-1, lack)
            pairs, places = (cells[:, :, None], cells[:, None, :]), (batch[:, None], cells)
            conditional = np.linalg.inv(precision[pairs])
            centred[places] = -np.einsum("rij,rj->ri", conditional, pulls[places])
            np.add.at(spread, pairs, shares[batch, None, None] * conditional)
            twice += shares[batch] @ (np.linalg.slogdet(conditional)[1] + lack * _LOG_TAU)
    shift, moments = shares @ centred, centred.T @ (shares[:, None] * centred)
    return shift, moments + spread - np.outer(shift, shift), float(twice - np.vdot(moments, precision)) / 2
