"""Exact answers, from one loaded junction forest or, if that is heavy, from a forest for each case."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sepset_engine.arrays import Codes, Floats, Ints, Ragged
from sepset_engine.control import Control
from sepset_engine.errors import TooLargeError
from sepset_engine.factor_model import FactorModel
from sepset_engine.inference.batches import Batching, map_batches
from sepset_engine.inference.layout import Links
from sepset_engine.inference.plan import Plan, bytes_needed, check_state_counts, compile_plan, table_sizes
from sepset_engine.inference.potentials import Potentials
from sepset_engine.inference.reduction import (
    Likelihoods,
    ancestral,
    conditioned,
    unnormalised,
    with_likelihoods,
    without_barren,
)
from sepset_engine.inference.solver import NO_VARIABLES, Answers, Solver
from sepset_engine.junction_tree import JunctionTree
from sepset_engine.table import MISSING
from sepset_engine.triangulation.moral import graph_of
from sepset_engine.triangulation.triangulate import triangulate

Question = Callable[[Potentials, Codes], tuple[Floats, NDArray[Any]]]

# Past either of these, triangulating again without a case's observed variables saves more than it costs.
HEAVY_CLIQUE = 1 << 22
HEAVY_BYTES = 300 << 20
# How far from 1 a table's rows may sum if it is to be pruned: no further than arithmetic takes them, or,
# where the only other course is to refuse, as far as the digits of a file do.
_ARITHMETIC, _DIGITS = 1e-12, 1e-5
_ADVICE = "Observe more variables, or ask for `approximate` answers, by loopy belief propagation."


class Exact(Solver):
    model: FactorModel

    def __init__(self, model: FactorModel, control: Control) -> None:
        check_state_counts(model)
        self.model = model
        self._likelihoods: Likelihoods = {}
        self._prior_log_z = 0.0 if model.directed else None
        self._loaded: Potentials | None = None
        self._last_plan: Plan | None = None
        self._tree: JunctionTree | None = None
        self._bytes = np.inf
        try:
            self._tree = tree = triangulate(graph_of(model), control)
        except TooLargeError:
            return  # evidence may yet bring it within reach
        self._bytes = bytes_needed(tree, model.state_counts)
        light = table_sizes(tree.cliques, model.state_counts).max() < HEAVY_CLIQUE
        if light and self._bytes <= min(HEAVY_BYTES, control.memory):
            self._loaded = Potentials(compile_plan(model, tree, control), model.values)

    @property
    def nbytes(self) -> int:
        """About what this holds on to."""
        held = int(self._bytes + self._loaded.batching.thread_bytes) if self._loaded else 0
        return held + self.model.values.nbytes + 500 * len(self.model.scopes.values)

    def given(self, likelihoods: Likelihoods, control: Control) -> Self:
        solver = copy(self)
        solver._likelihoods = likelihoods
        if self._loaded:
            model = with_likelihoods(self.model, likelihoods)
            solver._loaded = Potentials(compile_plan(model, self._loaded.plan.tree, control), model.values)
        return solver

    def marginals(self, cases: Codes, variables: Ints | None, control: Control) -> Iterator[Answers]:
        def wanted(plan: Plan) -> Links:
            if variables is None:
                return plan.variables
            return plan.link_variables(variables) if len(variables) else plan.nothing

        shared = wanted(self._loaded.plan) if self._loaded else None
        return self._ask(
            lambda loaded, rows: loaded.marginals(rows, shared or wanted(loaded.plan)),
            cases,
            variables,
            control,
        )

    def joint(self, cases: Codes, variables: Ints, control: Control) -> Iterator[Answers]:
        if not (self._loaded and self._loaded.plan.holds(variables)):
            return super().joint(cases, variables, control)
        links = self._loaded.plan.link(Ragged.of([variables]))
        return self._ask(lambda loaded, rows: loaded.marginals(rows, links), cases, variables, control)

    def modes(self, cases: Codes, control: Control) -> Iterator[Answers]:
        return self._ask(Potentials.modes, cases, None, control)

    def prior_log_z(self, control: Control, insist: bool) -> float | None:
        if self._prior_log_z is None and self._bytes <= control.memory and (insist or self._loaded):
            self._prior_log_z = float(
                next(self.marginals(self.no_evidence(), NO_VARIABLES, control)).log_z[0]
            )
        return self._prior_log_z if insist or self._loaded or self.model.directed else None

    def _ask(
        self, question: Question, cases: Codes, relevant: Ints | None, control: Control
    ) -> Iterator[Answers]:
        def answer(batch: slice) -> Answers:
            loaded = self._loaded or self._load_for(cases[batch.start], relevant, control)
            return Answers(*question(loaded, cases[batch]))

        batching = self._loaded.batching if self._loaded else Batching(1, self._bytes)
        return map_batches(answer, len(cases), batching, control)

    def _load_for(self, case: Codes, relevant: Ints | None, control: Control) -> Potentials:
        model, observed = self.model, np.flatnonzero(case != MISSING)
        if model.directed and relevant is not None:
            inexact = unnormalised(model, _ARITHMETIC if self._bytes <= control.memory else _DIGITS)
            model = without_barren(
                model, ancestral(model, [*relevant, *observed, *self._likelihoods, *inexact])
            )
        if len(observed):
            model = conditioned(model, case)
        whole_tree = self._tree if model is self.model else None
        model = with_likelihoods(model, self._likelihoods)
        plan = self._last_plan
        if not (plan and _same(plan.scopes, model.scopes)):
            tree = whole_tree or triangulate(graph_of(model), control)
            self._last_plan = plan = compile_plan(model, tree, control, _ADVICE)
        return Potentials(plan, model.values, single_use=True)


def _same(first: Ragged, second: Ragged) -> bool:
    return np.array_equal(first.offsets, second.offsets) and np.array_equal(first.values, second.values)
