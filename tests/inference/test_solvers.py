"""Every way of answering, against enumeration."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_engine.inference import exact, solver
from sepset_engine.inference.exact import Exact
from sepset_engine.inference.loopy import Loopy
from sepset_engine.inference.sampling import Sampler
from sepset_engine.inference.solver import Answers
from tests.inference.enumeration import (
    log_joint,
    marginal,
    model_of,
    models,
    normalised,
    random_cases,
    random_model,
    random_network,
    seeds,
)

any_models = models | st.builds(random_network, seeds)


def soft_evidence(model, seed):
    """A third of the time, weights on the first variable; and their logs, shaped to add to a joint."""
    weights = np.random.default_rng(seed).uniform(0.1, 3, model.state_counts[0])
    shape = [-1] + [1] * (len(model.variables) - 1)
    return ({0: weights}, np.log(weights).reshape(shape)) if seed % 3 == 0 else ({}, 0)


def check_against_enumeration(plain, seed):
    model, control = plain.model, Control()
    likelihoods, soft_logs = soft_evidence(model, seed)
    asked = plain.given(likelihoods, control)
    cases, chosen = (
        random_cases(model, seed, 3),
        np.random.default_rng(seed).permutation(len(model.variables))[:3],
    )
    every, some = (Answers.joined(asked.marginals(cases, which, control)) for which in (None, chosen))
    joint = Answers.joined(asked.joint(cases, chosen, control))
    modes = Answers.joined(asked.modes(cases, control))
    partial = Answers.joined(asked.marginal_modes(cases, chosen, control))
    for row, case in enumerate(cases):
        logs = log_joint(model, case) + soft_logs
        log_z, truth = normalised(logs)
        assert_allclose([found.log_z[row] for found in (every, some, joint)], log_z, atol=1e-8)
        for found, variables in (every, range(truth.ndim)), (some, chosen):
            expected = np.concatenate([marginal(truth, [variable]) for variable in variables])
            assert_allclose(found.values[row], expected, atol=1e-9)
        assert_allclose(joint.values[row], marginal(truth, chosen).ravel(), atol=1e-9)
        assert_allclose([modes.log_z[row], logs[tuple(modes.values[row])]], logs.max(), atol=1e-8)
        if log_z > -np.inf:
            best = marginal(truth, chosen)
            assert best[tuple(partial.values[row])] == pytest.approx(best.max())
            assert partial.log_z[row] == pytest.approx(log_z + np.log(best.max()), abs=1e-8)
    assert plain.prior_log_z(control, True) == pytest.approx(normalised(log_joint(model))[0], abs=1e-8)


@given(any_models, seeds)
def test_one_loaded_forest(model, seed):
    check_against_enumeration(Exact(model, Control()), seed)


@given(any_models, seeds)
def test_a_forest_for_each_case(model, seed):
    with patch.object(exact, "HEAVY_CLIQUE", 0), patch.object(solver, "_EXPANDED_CELLS", 40):
        check_against_enumeration(Exact(model, Control()), seed)


@given(seeds, st.booleans())
def test_loopy_propagation_is_exact_on_forests(seed, ties):
    rng = np.random.default_rng(seed)
    counts, order = rng.integers(1, 4, 7), rng.permutation(7)
    scopes = [[order[place], order[rng.integers(place)]] for place in range(1, 4)]
    scopes += [[order[4], order[1], order[5]], [order[0]], []]
    tables = [rng.integers(0, 3, counts[scope]) if ties else rng.random(counts[scope]) for scope in scopes]
    check_against_enumeration(Loopy(model_of(counts, list(zip(scopes, tables, strict=True)))), seed)


@pytest.mark.parametrize("seed", range(12))
def test_samples_follow_the_conditional_distribution(seed):
    model = random_network(seed, 5) if seed % 2 else random_model(seed, 5, zeros=0.05)
    (case,), (likelihoods, soft_logs) = random_cases(model, seed, 1, 0.2), soft_evidence(model, seed)
    log_z, truth = normalised(log_joint(model, case) + soft_logs)
    if log_z == -np.inf:
        with pytest.raises(InvalidInputError, match="probability zero"):
            Sampler(model, case, likelihoods, Control())
        return
    states = Sampler(model, case, likelihoods, Control()).draw(200_000, np.random.default_rng(0))
    counts = np.bincount(np.ravel_multi_index(states, truth.shape), minlength=truth.size)
    possible = truth.ravel() > 0
    assert counts[~possible].sum() == 0
    assert possible.sum() == 1 or chisquare(counts[possible], 200_000 * truth.ravel()[possible]).pvalue > 1e-3


def test_a_long_narrow_model_needs_no_more_than_its_size():
    count, agree = 20_000, [[0.9, 0.1], [0.1, 0.9]]
    model = model_of([2] * count, [((place, place + 1), agree) for place in range(count - 1)])
    asked = Exact(model, Control(memory=32 << 20))
    case = asked.no_evidence()
    case[0, 0] = 0
    found = next(asked.marginals(case, None, Control(memory=32 << 20)))
    assert_allclose(found.values[0, ::2], 0.5 + 0.5 * 0.8 ** np.arange(count), atol=1e-12)
