"""Models that give the same answers at less cost. All keep every variable and state in its place."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sepset_engine.arrays import Bools, Codes, Floats, Ints, Ragged, offsets_of
from sepset_engine.factor_model import FactorModel
from sepset_engine.inference.plan import owners_of, table_offsets
from sepset_engine.table import MISSING

Likelihoods = Mapping[int, Floats]
Factor = tuple[list[int], Floats]


def with_factors(model: FactorModel, factors: Sequence[Factor]) -> FactorModel:
    if not factors:
        return model
    more, tables = Ragged.of(scope for scope, _ in factors), (table for _, table in factors)
    lengths = np.concatenate([model.scopes.lengths, more.lengths])
    scopes = Ragged(offsets_of(lengths), np.concatenate([model.scopes.values, more.values]))
    return _made_of(model, scopes, np.concatenate([model.values, *tables]))


def virtual_evidence(likelihoods: Likelihoods) -> list[Factor]:
    """Soft evidence is one more factor on each of its variables (Pearl, 1988)."""
    return [([variable], weights) for variable, weights in likelihoods.items()]


def conditioned(model: FactorModel, case: Codes) -> FactorModel:
    """The tables sliced at the observed states, which leaves each observed variable a lone node."""
    scopes, owners = model.scopes, owners_of(model.scopes)
    free = case[scopes.values] == MISSING
    tables = [np.zeros(0)]
    untouched = 0
    for factor in np.unique(owners[~free]).tolist():
        at = tuple(slice(None) if state == MISSING else state for state in case[scopes[factor]].tolist())
        tables += [model.values[untouched : model.offsets[factor]], np.ravel(model.table(factor)[at])]
        untouched = model.offsets[factor + 1]
    scopes = Ragged(offsets_of(np.bincount(owners[free], minlength=len(scopes))), scopes.values[free])
    return _made_of(model, scopes, np.concatenate([*tables, model.values[untouched:]]))


def children_of(network: FactorModel) -> Ints:
    """For each table of a Bayesian network, the variable that it defines."""
    return network.scopes.values[network.scopes.offsets[1:] - 1]


def ancestral(network: FactorModel, variables: Iterable[int]) -> Bools:
    """Which variables are among these or their ancestors."""
    tables = np.argsort(children_of(network)).tolist()
    found, waiting = np.zeros(len(tables), np.bool_), list(variables)
    while waiting:
        if not found[variable := waiting.pop()]:
            found[variable] = True
            waiting += network.scopes[tables[variable]].tolist()
    return found


def unnormalised(network: FactorModel, tolerance: float) -> Ints:
    """The variables with a row whose sum is further than that from 1."""
    children = children_of(network)
    widths = network.state_counts[children]
    rows = np.diff(network.offsets) // widths
    sums = np.add.reduceat(network.values, offsets_of(np.repeat(widths, rows))[:-1])
    return np.unique(np.repeat(children, rows)[np.abs(sums - 1) > tolerance])


def without_barren(network: FactorModel, kept: Bools) -> FactorModel:
    """Outside an ancestral set, tables sum out to 1. So those variables become lone, uniform nodes."""
    children = children_of(network).tolist()
    scopes, tables = [], []
    for factor, child in enumerate(children):
        states = len(network.states[child])
        scopes.append(network.scopes[factor] if kept[child] else np.array([child]))
        tables.append(network.table(factor).ravel() if kept[child] else np.full(states, 1 / states))
    return _made_of(network, Ragged.of(scopes), np.concatenate(tables))


def _made_of(model: FactorModel, scopes: Ragged, values: Floats) -> FactorModel:
    return FactorModel(
        model.variables, model.states, scopes, table_offsets(scopes, model.state_counts), values
    )
