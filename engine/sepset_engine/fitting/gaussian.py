"""Gaussian models: covariance selection, or a regression of each node on its parents."""

from dataclasses import replace

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.covariance.gaussian_fit import IncompleteSample, fit_gaussian, maximise_by_em
from sepset_engine.covariance.on_graph import covariance_on_graph
from sepset_engine.covariance.selection import Selection, select_covariance
from sepset_engine.errors import InvalidInputError
from sepset_engine.fitting.quasi_newton import NotConvergedError
from sepset_engine.fitting.report import Report
from sepset_engine.fitting.terms import parent_sets
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.graph import Graph
from sepset_engine.structure import Covariance
from sepset_engine.table import Table
from sepset_engine.triangulation.moral import moral_edges

_SINGULAR = 1e-10


def fit_continuous(table: Table, graph: Graph, control: Control) -> tuple[GaussianModel, Report]:
    """Every column is continuous and varies."""
    complete, count = all(column.observed.all() for column in table.columns), len(graph.nodes)
    method = "maximum likelihood" if complete else "maximum likelihood with EM"
    parameters = 2 * count + len(graph.edges)
    if graph.directed:
        model, log_likelihood = (_regress if complete else _regress_incomplete)(table, graph, control)
        return model, Report(method, parameters, log_likelihood)
    # Complete rows skip `fit_gaussian`, whose deviance takes a dense matrix.
    found = (
        select_covariance(table, graph.edges, control)
        if complete
        else fit_gaussian(table, graph.edges, control)
    )
    selection = found if isinstance(found, Selection) else found.selection
    model = GaussianModel(
        graph.nodes, found.means, selection.values[:count], graph.edges, selection.values[count:]
    )
    note = (
        f"The correlations were shrunk toward zero by {100 * selection.shrinkage:g}%, since on this graph "
        "they are singular, as happens with duplicate columns or few rows."
    )
    return model, Report(
        method, parameters, found.log_likelihood, notes=(note,) if selection.shrinkage else ()
    )


def _regress(data: Table | Covariance, graph: Graph, control: Control) -> tuple[GaussianModel, float]:
    """With its log-likelihood. The precision sums c cᵀ / variance over the nodes' residuals c·x."""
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
    return model, float(sample.sample_size * (log_det - count * np.log(2 * np.pi * np.e)) / 2)


def _regress_incomplete(table: Table, graph: Graph, control: Control) -> tuple[GaussianModel, float]:
    sample, count = IncompleteSample(table, control), len(graph.nodes)

    def standard_precision(moments: Floats) -> Floats:
        model, _ = _regress(Covariance(graph.nodes, moments[:-1], sample.size), graph, control)
        precision, (first, second) = np.diag(model.diagonal), model.edges.T
        precision[first, second] = precision[second, first] = model.off_diagonal
        return precision

    moments, log_likelihood = maximise_by_em(sample, standard_precision, np.eye(count + 1, count))
    if np.isnan(log_likelihood):
        raise NotConvergedError("EM")
    model, _ = _regress(sample.in_units(moments[:-1]), graph, control)
    return replace(model, means=sample.centres + sample.scales * moments[-1]), log_likelihood
