"""Maximum likelihood, by EM where cells are missing (Dempster, Laird and Rubin, 1977)."""

from dataclasses import dataclass, replace

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.factor_model import FactorModel
from sepset_engine.fitting.families import Family, marginal_gap
from sepset_engine.fitting.quasi_newton import NotConvergedError
from sepset_engine.fitting.samples import Samples, uniform_tables
from sepset_engine.inference.sum_product import expected_counts

# On `marginal_gap`: a thousandth of a standard error with a million rows.
TOLERANCE = 1e-6
MAX_CYCLES = 2000

_LONGEST_LEAP = 5.0


@dataclass(frozen=True, eq=False)
class Fit:
    """`model` has Z = 1, and `marginals` are laid out like its values.

    `objective` is what was maximised: the log-likelihood, plus that of the imaginary rows of smoothing.
    """

    model: FactorModel
    marginals: Floats
    log_likelihood: float
    objective: float
    family: Family

    @property
    def parameters(self) -> int:
        return self.family.parameters


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the E step finds at `values`. `target` is the smoothed marginals of the completed table."""

    values: Floats
    target: Floats
    log_likelihood: float
    objective: float


class Likelihood:
    """Complete rows are counted once, and only the rest go through the junction tree."""

    def __init__(self, samples: Samples, family: Family, control: Control, smoothing: float) -> None:
        self._samples, self._family, self._control, self._smoothing = samples, family, control, smoothing
        weights = samples.weights * ~samples.incomplete
        self._counts, self._complete = samples.counts(family.shape, control, weights), float(weights.sum())
        self._prior = smoothing * uniform_tables(family.shape)
        self._total = samples.weights.sum() + smoothing

    def complete_target(self) -> Floats:
        return np.asarray((self._counts + self._prior) / self._total)

    def expect(self, values: Floats) -> Expectation:
        """If no cell is missing, the values must have Z = 1."""
        target, log_likelihood, log_z = self.complete_target(), 0.0, 0.0
        if self._samples.incomplete.any():
            step = expected_counts(
                self._family.plan, values, *self._samples.distinct_incomplete, self._control
            )
            target, log_likelihood, log_z = (
                target + step.counts / self._total,
                step.log_likelihood,
                step.log_z,
            )
        log_likelihood += weighted_logs(self._counts, values) - self._complete * log_z
        imaginary = weighted_logs(self._prior, values) - self._smoothing * log_z
        return Expectation(values, target, log_likelihood, log_likelihood + imaginary)


def maximise_likelihood(
    samples: Samples,
    family: Family,
    control: Control,
    smoothing: float = 0.0,
    start: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> Fit:
    likelihood = Likelihood(samples, family, control, smoothing)
    if samples.incomplete.any():
        last = _iterate(
            likelihood, family, family.start(samples) if start is None else start, tolerance, control
        )
        target, near = last.target, last.values
    else:
        target, near = likelihood.complete_target(), family.shape.values
    found = likelihood.expect(family.maximise(target, near, TOLERANCE))
    return Fit(
        replace(family.shape, values=found.values), target, found.log_likelihood, found.objective, family
    )


def weighted_logs(weights: Floats, values: Floats) -> float:
    counted = weights > 0
    with np.errstate(divide="ignore"):
        return float(weights[counted] @ np.log(values[counted]))


def _iterate(
    likelihood: Likelihood, family: Family, start: Floats, tolerance: float, control: Control
) -> Expectation:
    """EM in cycles of two steps and a leap along them: SQUAREM (Varadhan and Roland, 2008)."""
    gap, longest = 1.0, 4.0

    def maximise(target: Floats, near: Floats) -> Floats:
        # An M step need only be exact beside the distance that EM still has to go.
        return family.maximise(target, near, max(gap / 100, tolerance / 20))

    current = likelihood.expect(maximise(likelihood.expect(start).target, start))
    for cycle in range(MAX_CYCLES):
        control.checkpoint("EM", cycle, 0)
        first = likelihood.expect(maximise(current.target, current.values))
        settled, gap = gap < 50 * tolerance, marginal_gap(current.target, first.target)
        if settled and gap <= tolerance:
            return first
        second = maximise(first.target, first.values)
        leap, length = _extrapolate(current.values, first.values, second, longest)
        current = likelihood.expect(maximise(likelihood.expect(leap).target, second))
        if current.objective >= first.objective:
            longest = max(longest, 4 * length)
        else:
            current, longest = likelihood.expect(second), max(2.0, length / 4)
    raise NotConvergedError("EM")


def _extrapolate(start: Floats, first: Floats, second: Floats, longest: float) -> tuple[Floats, float]:
    """Where the steps are heading, and the length of the leap: 1 is no further than `second`."""
    # In logarithms, so that any leap lands on positive values. Those on their way to 0 are left to EM.
    live = np.minimum(np.minimum(start, first), second) > 1e-100
    logs = np.log([start[live], first[live], second[live]])
    step, bend = logs[1] - logs[0], logs[2] - 2 * logs[1] + logs[0]
    weights = second[live].clip(max=1)
    length = float(np.sqrt((weights @ step**2) / max(weights @ bend**2, 1e-300)).clip(1, longest))
    beyond = logs[0] + 2 * length * step + length**2 * bend - logs[2]
    values = second.copy()
    values[live] *= np.exp(beyond.clip(-_LONGEST_LEAP, _LONGEST_LEAP))
    return values, length
