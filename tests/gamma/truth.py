"""Γ by enumeration and a dense inverse, and small models to try it on."""

from functools import reduce
from itertools import product

import numpy as np
from scipy.stats import binom

import sepset

CHAIN = [("1", "2"), ("2", "3"), ("3", "4")]
CYCLE = [*CHAIN, ("1", "4")]


def ising(edges, field=0.1, coupling=2.0):
    nodes = sorted({node for edge in edges for node in edge})
    factors = [((node,), np.exp([0, field])) for node in nodes]
    factors += [(edge, np.exp([[0, 0], [0, coupling]])) for edge in edges]
    return sepset.Model.from_factors(dict.fromkeys(nodes, 2), factors)


def random_model(state_counts, scopes, seed, strength=0.7):
    random = np.random.default_rng(seed)
    states = {str(node): count for node, count in enumerate(state_counts)}
    scopes = [tuple(map(str, scope)) for scope in [*scopes, *((node,) for node in states)]]
    tables = (np.exp(strength * random.normal(size=[states[node] for node in scope])) for scope in scopes)
    return sepset.Model.from_factors(states, list(zip(scopes, tables, strict=True)))


def joint(model):
    """Every state, as a dictionary of columns, and its probability."""
    cells = np.array(list(product(*(range(len(model.states[name])) for name in model.variables))))
    columns = dict(zip(model.variables, cells.T, strict=True))
    weights = reduce(np.multiply, (f.values[tuple(map(columns.get, f.scope))] for f in model.factors))
    return columns, weights / weights.sum()


def draw(model, rows, seed):
    columns, weights = joint(model)
    chosen = np.random.default_rng(seed).choice(len(weights), rows, p=weights)
    return {name: column[chosen] for name, column in columns.items()}


def dense_gamma(columns, weights, sets):
    statistics = [
        np.all([columns[name] == state for name, state in zip(names, states, strict=True)], axis=0)
        for names in sets
        for states in product(*(range(1, columns[name].max() + 1) for name in names))
    ]
    return np.linalg.inv(np.atleast_2d(np.cov(statistics, aweights=weights, bias=True)))


def assert_close(found, expected, tolerance=1e-9):
    """Relative to the diagonal, the scale on which a dense inverse is itself accurate."""
    scales = np.sqrt(expected.diagonal())
    assert np.abs((found - expected) / np.outer(scales, scales)).max() < tolerance


def assert_holds_level(p_values):
    """Rejections at 5% and at 20% are each within the central 99% of their binomial distribution."""
    for level in (0.05, 0.2):
        least, most = binom.interval(0.99, len(p_values), level)
        assert least <= np.count_nonzero(np.array(p_values) <= level) <= most
