"""Maximum likelihood with hidden variables: EM from several random starts."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from sepset_engine.control import Control
from sepset_engine.factor_model import FactorModel
from sepset_engine.fitting.em import TOLERANCE, Fit, maximise_likelihood
from sepset_engine.fitting.families import ConditionalTables, Family, undirected_family
from sepset_engine.fitting.quasi_newton import NotConvergedError
from sepset_engine.fitting.report import Options, Report
from sepset_engine.fitting.samples import Samples
from sepset_engine.fitting.terms import parent_sets
from sepset_engine.latent.graph import LatentGraph
from sepset_engine.table import MISSING

# Hidden variables leave flat ridges, along which EM crawls on long after the fit has stopped improving.
_STANDARD_ERRORS = 0.03
_LOOSEST = 1e-3
# Log-likelihoods closer than this are the same optimum, for any purpose.
_SAME_OPTIMUM = 0.5


def fit_by_em(
    latent: LatentGraph, observed: Samples, starts: int, options: Options, control: Control
) -> tuple[FactorModel, Report]:
    """The samples are over the observed nodes, and may have missing cells."""
    samples = _with_hidden(latent, observed, control)
    family = _family(latent, samples, control)
    tolerance = float(np.clip(_STANDARD_ERRORS / np.sqrt(samples.effective_size), TOLERANCE, _LOOSEST))
    best: Fit | None = None
    objectives = []
    for number in range(starts):

        def checkpoint(stage: str, done: int, total: int, number: int = number) -> None:
            control.checkpoint("EM starts", number, starts)

        start = np.random.default_rng([options.seed, number]).exponential(size=len(family.shape.values))
        with suppress(NotConvergedError):
            fit = maximise_likelihood(
                samples, family, replace(control, checkpoint=checkpoint), options.smoothing, start, tolerance
            )
            objectives.append(fit.objective)
            best = best if best and best.objective >= fit.objective else fit
    if best is None:
        raise NotConvergedError("EM")
    agreeing = sum(objective > best.objective - _SAME_OPTIMUM for objective in objectives)
    note = f"Starts that reached this optimum: {agreeing} of {starts}."
    note += " More `restarts` may find a better one." if agreeing == 1 else ""
    return best.model, Report(
        "maximum likelihood with EM", best.parameters, best.log_likelihood, notes=(note,)
    )


def _with_hidden(latent: LatentGraph, observed: Samples, control: Control) -> Samples:
    counts, rows = latent.state_counts[latent.observed :], len(observed.weights)
    control.require_memory(8 * len(latent.state_counts) * rows, "The table, with its hidden variables,")
    states = tuple(tuple(map(str, range(count))) for count in counts)
    codes = np.vstack([observed.codes, np.full((len(counts), rows), MISSING, np.int16)])
    return Samples(latent.graph.nodes, observed.states + states, codes, observed.weights)


def _family(latent: LatentGraph, samples: Samples, control: Control) -> Family:
    if not latent.graph.directed:
        return undirected_family(samples, latent.scopes, latent.tree, control)
    shape = samples.tables_over(latent.scopes, control, directed=True)
    return ConditionalTables(shape, parent_sets(latent.graph)[0], lambda: latent.tree, control)
