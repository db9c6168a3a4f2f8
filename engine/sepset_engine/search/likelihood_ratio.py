"""Tests a term in the regression of one of its members on its neighbourhood.

Both fits of a test use the same rows: those that have all the term's members. Another neighbour that
is missing from such a row stands at its mean, so its effect leaks into the tested slopes. The leak is the
bias of omitting that neighbour, times the odds that it is missing. A small leak is subtracted. A large
one cannot be trusted to be right, so the test is repeated on the rows that have the leakiest neighbour.
"""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.jit import kernel
from sepset_engine.search.design import fill_design, group_rows
from sepset_engine.search.regression import cross_products, fit_logit, inner_kernel, sweep
from sepset_engine.search.sample import Sample

# The columns of a result. ROWS is 0 where the regression is too large to fit.
DEVIANCE, DEGREES, ROWS, PARAMETERS, SLOPE, DISPERSION = range(6)
FIGURES = 6

MAX_PARAMETERS = 1500
TRUSTED_LEAK = 0.3  # as a share of the tested slopes
HOPELESS = 1.5  # a deviance per degree of freedom that is not worth a second test


@inner_kernel
def _omit(solution: Floats, omitted: Bools) -> Floats:
    """The solution without some parameters, to second order. Their own block becomes its inverse."""
    reduced = np.empty((len(solution), len(solution)))
    for a in range(len(solution)):
        for b in range(len(solution)):
            reduced[a, b] = solution[a, b]
    sweep(reduced, omitted)
    return reduced


@inner_kernel
def _wald(reduced: Floats, tested: Bools, slopes: Floats) -> float:
    total = 0.0
    for a in range(len(tested)):
        if tested[a]:
            for b in range(len(tested)):
                total += slopes[a] * reduced[a, b] * slopes[b] if tested[b] else 0.0
    return total


@inner_kernel
def _leak(
    solution: Floats, reduced: Floats, tested: Bools, term_of: Ints, absent: Floats, size: float
) -> tuple[float, float, int]:
    """The Wald statistics of the corrected slopes and of their correction, relative to that of the
    tested slopes, and the term that leaks most (-1 if none does)."""
    last = len(tested)
    slopes, leak, part = np.empty(last), np.zeros(last), np.empty(last)
    omitted = np.empty(last, np.bool_)
    worst, largest = -1, 0.0
    for t in range(len(absent)):
        if 0 < absent[t] < size * (1 - 1e-9):
            for a in range(last):
                omitted[a] = term_of[a] == t
            without = _omit(solution, omitted)
            for a in range(last):
                part[a] = (without[a, last] - solution[a, last]) * absent[t] / (size - absent[t])
                leak[a] += part[a]
            harm = _wald(reduced, tested, part)
            if harm > largest:
                worst, largest = t, harm
    for a in range(last):
        slopes[a] = solution[a, last]
        part[a] = slopes[a] - leak[a]
    whole = _wald(reduced, tested, slopes) + 1e-100
    return _wald(reduced, tested, part) / whole, _wald(reduced, tested, leak) / whole, worst


@inner_kernel
def _dispersion(x: Floats, mass: Floats, solution: Floats, tested: Bools) -> float:
    """How many times more the tested slopes vary than they would if the noise were of one size in all rows."""
    last = len(tested)
    residual, leverage = np.zeros(len(mass)), np.zeros(len(mass))
    for f in range(last + 1):
        slope = -solution[f, last] if f < last else 1.0
        counted = 1.0 if f < last and tested[f] else 0.0
        for g in range(len(mass)):
            residual[g] += slope * x[f, g]
            leverage[g] += counted * x[f, g] * x[f, g]
    both = noise = spread = size = 0.0
    for g in range(len(mass)):
        square = mass[g] * residual[g] * residual[g]
        both += square * leverage[g]
        noise += square
        spread += mass[g] * leverage[g]
        size += mass[g]
    return both * size / (noise * spread + 1e-100)


@kernel
def test_terms(sample: Sample, node: int, model: Ints, trials: Ints, results: Floats) -> None:
    """Tests each of `trials` in the node's `model`, to which it is added with its main effects if absent.

    A product is tested alone, and a column along with all its products.
    """
    offsets, classes = sample.offsets, sample.classes[node]
    width = max(min(offsets[node + 1] - offsets[node], classes - 1), 1)
    scores = np.empty((width, classes))
    for s in range(width):
        for k in range(classes):
            scores[s, k] = sample.contrasts[offsets[node] + s, k]
    pool = np.empty((len(model) + 3, 2), np.int64)
    for t in range(len(model)):
        pool[t, 0], pool[t, 1] = model[t, 0], model[t, 1]
    x = counts = solution = np.zeros((1, 1))
    mass = absent = np.zeros(1)
    size = full = 0.0
    reusable = False

    for trial in range(len(trials)):
        j, k = trials[trial, 0], trials[trial, 1]
        count = len(model)
        for first, second in ((j, np.int64(-1)), (k, np.int64(-1)), (j, k)):
            found = first < 0
            for t in range(count):
                found |= pool[t, 0] == first and pool[t, 1] == second
            if not found:
                pool[count, 0], pool[count, 1] = first, second
                count += 1
        terms = pool[:count]
        term_of = np.empty(MAX_PARAMETERS, np.int64)
        tested, needed = np.empty(MAX_PARAMETERS, np.bool_), np.empty(count, np.bool_)
        for a in range(classes):
            term_of[a], tested[a] = -1, False
        last, shared, degrees, plain = classes, classes, 0, count == len(model)
        for t in range(count):
            first, second = terms[t, 0], terms[t, 1]
            needed[t] = second < 0 and (first == j or first == k)
            plain &= not (needed[t] and sample.incomplete[first])
            chosen = (first == j or second == j) if k < 0 else (first == j and second == k)
            span = width * (offsets[first + 1] - offsets[first])
            span *= 1 if second < 0 else offsets[second + 1] - offsets[second]
            for a in range(last, min(last + span, MAX_PARAMETERS)):
                term_of[a], tested[a] = t, chosen
            last += span
            degrees += span * chosen
            shared += span * (t < len(model))
        if last > MAX_PARAMETERS:
            continue
        tested, free = tested[:last], np.empty(last, np.bool_)

        while True:
            if not (reusable and plain):
                rows, counts = group_rows(sample, node, terms, needed)
                mass, size = np.zeros(counts.shape[1]), 0.0
                for c in range(classes):
                    for g in range(len(mass)):
                        mass[g] += counts[c, g]
                for g in range(len(mass)):
                    size += mass[g]
                start, solution = solution, np.zeros((last + 1, last + 1))
                for a in range(last):
                    free[a] = a > 0 or classes == 1
                    if a < min(shared, len(start) - 1):
                        solution[a, last] = start[a, len(start) - 1]
                absent = np.empty(count)
                if classes > 1:
                    x = np.empty(((last - classes) // width, len(mass)))
                    fill_design(sample, terms, rows, mass, x, absent)
                    full = fit_logit(x, counts, mass, scores, free, solution, np.bool_(False))
                else:
                    x = np.empty((last + 1, len(mass)))
                    fill_design(sample, terms, rows, mass, x[1:], absent)
                    for g in range(len(mass)):
                        x[0, g], x[last, g] = 1.0, sample.features[offsets[node], rows[g]]
                    cross_products(x, mass, solution, np.int64(0), np.int64(0), width)
                    for a in range(last + 1):
                        solution[a, a] += 1e-9 * (size + 1)
                    sweep(solution, free)
            reusable = plain

            reduced = _omit(solution, tested)
            for t in range(count):
                for a in range(last):
                    if term_of[a] == t and tested[a] and absent[t] > 0:
                        absent[t] = -absent[t]
            kept, leak, worst = _leak(solution, reduced, tested, term_of, absent, size)
            for t in range(count):
                absent[t] = abs(absent[t])
            wald = reduced[last, last] - solution[last, last]
            if classes == 1:
                wald *= size / solution[last, last]
            if worst < 0 or leak < TRUSTED_LEAK**2 or wald * max(kept, 0.1) < HOPELESS * degrees:
                break
            for t in range(count):
                needed[t] |= terms[t, 1] < 0 and (
                    terms[t, 0] == terms[worst, 0] or terms[t, 0] == terms[worst, 1]
                )
            plain = False

        for a in range(last):
            free[a] = a > 0 and not tested[a]
            if tested[a] and term_of[a - 1] != term_of[a] and terms[term_of[a], 1] == k:
                results[trial, SLOPE] = solution[a, last]
        if classes == 1:
            results[trial, DEVIANCE] = size * np.log1p(kept * wald / (size + 1e-100))
            results[trial, DISPERSION] = _dispersion(x, mass, solution, tested)
        else:
            null = fit_logit(x, counts, mass, scores, free, reduced, np.bool_(True))
            results[trial, DEVIANCE] = 2 * (full - null) * kept
        results[trial, DEGREES], results[trial, ROWS] = degrees, size
        results[trial, PARAMETERS] = last - degrees
