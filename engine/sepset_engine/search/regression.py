"""Regression of one column on features: least squares, and multinomial logit by Newton's method.

In the logit model, log P(class k | x) = intercept k + Σ_s scores[s, k] Σ_f slope[f, s] x[f], less a
normaliser. One row of scores makes it logistic regression for two classes, and the adjacent-category
model for an ordinal response. Parameters are the intercepts of all classes, the first held at zero,
then the slopes by feature. Designs have a row for each feature and a column for each group of samples.
"""

import numpy as np

from sepset_engine.arrays import Bools, Floats
from sepset_engine.jit import kernel

RIDGE = 0.25  # on standardised slopes: keeps them finite under perfect prediction
MAX_STEPS = 100
LINE = 8  # numbers in a cache line

# Callers wrap constants in np.int64, since numba compiles a kernel again for each literal argument.
Index = int | np.int64

# Only other kernels call these, and wrappers for Python take time to compile.
inner_kernel = kernel(fastmath=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inner_kernel
def empty_on_cache_lines(rows: Index, columns: Index) -> Floats:
    """A matrix that starts on a cache line, since vector loads across two take twice as long."""
    room = np.empty(rows * columns + LINE)
    start = -np.int64(room.ctypes.data) // 8 % LINE
    return room[start : start + rows * columns].reshape((rows, columns))


@inner_kernel
def sweep(source: Floats, pivots: Bools, matrix: Floats) -> float:
    """Goodnight's sweep operator: regresses the other indices on the pivots. Sweeping again undoes it.

    Writes to `matrix`, and returns the least share of a pivot that earlier ones left unexplained.
    """
    size, least = len(matrix), 1.0
    row = np.empty(size)
    for i in range(size):
        for j in range(size):
            matrix[i, j] = source[i, j]
    for k in range(len(pivots)):
        if pivots[k]:
            least = min(least, matrix[k, k] / source[k, k])
            scale = 1 / matrix[k, k]
            matrix[k, k] = 1.0
            for j in range(size):
                row[j] = matrix[k, j] * scale
            for i in range(size):
                factor = matrix[i, k]
                for j in range(size):
                    matrix[i, j] -= factor * row[j]
                matrix[i, k] = -factor * scale
            for j in range(size):
                matrix[k, j] = row[j]
    return least


@inner_kernel
def cross_products(
    x: Floats, weights: Floats, known: Index, out: Floats, top: Index, left: Index, stride: Index
) -> None:
    """Σ weights x[f] x[h], at out[top + f stride, left + h stride], unless f and h are both below `known`."""
    # Eight sums at once, as the loop waits on memory rather than on arithmetic.
    for f0 in range(known, len(x), 2):
        f1 = min(f0 + 1, len(x) - 1)
        for h0 in range(0, f1 + 1, 4):
            h1, h2, h3 = min(h0 + 1, f1), min(h0 + 2, f1), min(h0 + 3, f1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for g in range(len(weights)):
                u, v = weights[g] * x[f0, g], weights[g] * x[f1, g]
                a0, b0 = a0 + u * x[h0, g], b0 + v * x[h0, g]
                a1, b1 = a1 + u * x[h1, g], b1 + v * x[h1, g]
                a2, b2 = a2 + u * x[h2, g], b2 + v * x[h2, g]
                a3, b3 = a3 + u * x[h3, g], b3 + v * x[h3, g]
            for place, total in enumerate((a0, a1, a2, a3, b0, b1, b2, b3)):
                f, h = min(f0 + place // 4, f1), min(h0 + place % 4, f1)
                a, b = top + f * stride, left + h * stride
                out[a, b] = out[b, a] = total
                a, b = top + h * stride, left + f * stride
                out[a, b] = out[b, a] = total


@inner_kernel
def _project(x: Floats, line: Floats, first: Index, out: Floats, start: Index, stride: Index) -> None:
    """Σ line x[f], at out[start + f stride], from the `first` feature on."""
    last = len(x) - 1
    for f0 in range(first, len(x), 4):
        f1, f2, f3 = min(f0 + 1, last), min(f0 + 2, last), min(f0 + 3, last)
        a0 = a1 = a2 = a3 = 0.0
        for g in range(len(line)):
            a0, a1 = a0 + line[g] * x[f0, g], a1 + line[g] * x[f1, g]
            a2, a3 = a2 + line[g] * x[f2, g], a3 + line[g] * x[f3, g]
        out[start + f0 * stride], out[start + f1 * stride] = a0, a1
        out[start + f2 * stride], out[start + f3 * stride] = a2, a3


@inner_kernel
def _log_likelihood(
    x: Floats, counts: Floats, mass: Floats, scores: Floats, theta: Floats, fitted: Floats, gradient: Floats
) -> float:
    """With the ridge. Fills the gradient, and `fitted` with the probabilities of the classes."""
    width, classes = scores.shape
    groups = len(mass)
    room = empty_on_cache_lines(np.int64(3), groups)
    line, top, scale = room[0], room[1], room[2]
    value = 0.0
    for s in range(width):
        for g in range(groups):
            line[g] = 0.0
        for f in range(0, len(x) - 3, 4):
            a = classes + f * width + s
            b0, b1, b2, b3 = theta[a], theta[a + width], theta[a + 2 * width], theta[a + 3 * width]
            for g in range(groups):
                line[g] += b0 * x[f, g] + b1 * x[f + 1, g] + b2 * x[f + 2, g] + b3 * x[f + 3, g]
        for f in range(len(x) // 4 * 4, len(x)):
            slope = theta[classes + f * width + s]
            for g in range(groups):
                line[g] += slope * x[f, g]
        for k in range(classes):
            score, intercept = scores[s, k], theta[k]
            for g in range(groups):
                logit = score * line[g] + (fitted[k, g] if s else intercept)
                fitted[k, g] = logit
                top[g] = max(top[g], logit) if k else logit
    for g in range(groups):
        line[g] = 0.0
    # exp and log are written as series, good to 1e-9, because calls to libm cannot be vectorised.
    for k in range(classes):
        for g in range(groups):
            logit = fitted[k, g] - top[g]
            value += counts[k, g] * logit
            t = max(logit, -40.0) / 32
            e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
            for _ in range(5):
                e *= e
            fitted[k, g] = e
            line[g] += e
    for g in range(groups):
        root = np.sqrt(np.sqrt(line[g]))
        u = (root - 1) / (root + 1)
        series = 0.0
        for odd in range(19, 0, -2):
            series = series * u * u + 1 / odd
        value -= mass[g] * 8 * u * series
        scale[g] = 1 / line[g]
    for s in range(width):
        for g in range(groups):
            line[g] = 0.0
        for k in range(classes):
            score, total = scores[s, k], 0.0
            for g in range(groups):
                probability = fitted[k, g] * scale[g]
                residual = counts[k, g] - mass[g] * probability
                total += residual
                line[g] += score * residual
                fitted[k, g] = probability
            gradient[k] = total
        for g in range(groups):
            scale[g] = 1.0
        _project(x, line, np.int64(0), gradient, classes + s, width)
    for a in range(classes, len(theta)):
        value -= RIDGE / 2 * theta[a] * theta[a]
        gradient[a] -= RIDGE * theta[a]
    return value


@inner_kernel
def _information(x: Floats, mass: Floats, scores: Floats, fitted: Floats, known: Index, out: Floats) -> None:
    """Fisher's information, with the ridge. With `known` features, only what later ones add to `out`."""
    width, classes = scores.shape
    groups = len(mass)
    means = empty_on_cache_lines(width + 1, groups)
    line = means[width]
    for k in range(0 if known else classes):
        for other in range(k + 1):
            total, same = 0.0, 1.0 if k == other else 0.0
            for g in range(groups):
                total += mass[g] * fitted[k, g] * (same - fitted[other, g])
            out[k, other] = out[other, k] = total + same * 1e-4
    for s in range(width):
        for k in range(classes):
            score = scores[s, k]
            for g in range(groups):
                means[s, g] = score * fitted[k, g] + (means[s, g] if k else 0.0)
        for k in range(1, classes):
            score = scores[s, k]
            for g in range(groups):
                line[g] = mass[g] * fitted[k, g] * (score - means[s, g])
            _project(x, line, known, out[k], classes + s, width)
            for a in range(classes + known * width + s, classes + len(x) * width, width):
                out[a, k] = out[k, a]
        for t in range(s + 1):
            for g in range(groups):
                line[g] = -mass[g] * means[s, g] * means[t, g]
            for k in range(classes):
                score = scores[s, k] * scores[t, k]
                for g in range(groups):
                    line[g] += score * mass[g] * fitted[k, g]
            cross_products(x, line, known, out, classes + s, classes + t, width)
    for a in range(classes + known * width, classes + len(x) * width):
        out[a, a] += RIDGE


@inner_kernel
def fit_logit(
    x: Floats,
    counts: Floats,
    mass: Floats,
    scores: Floats,
    free: Bools,
    solution: Floats,
    information: Floats,
    known: Index,
    tolerance: float,
) -> float:
    """Maximises the log-likelihood over the `free` parameters, and returns it.

    The last column of `solution` holds the parameters, before and after, and the rest of it gets the
    inverse of `information`. The information of a like fit is used for as long as it converges fast:
    it is given for the first `known` features, or, if that is -1, already inverted in `solution`.
    The last step, which promises under `tolerance` in deviance, is taken on trust.
    """
    size, classes = len(free), len(counts)
    theta, step, gradient = np.zeros(size), np.zeros(size), np.zeros(size)
    fitted = empty_on_cache_lines(classes, len(mass))
    totals, everything, reached = np.zeros(classes), 0.0, 0.0
    for k in range(classes):
        total = 1e-9
        for g in range(len(mass)):
            total += counts[k, g]
        totals[k] = total
        everything += total
    for k in range(classes):
        reached += totals[k] * np.log(totals[k] / everything)
    for a in range(size):
        theta[a] = solution[a, size] if free[a] else 0.0
    decrement = 1e300
    for iteration in range(MAX_STEPS):
        value = _log_likelihood(x, counts, mass, scores, theta, fitted, gradient)
        if value < reached - 0.1:
            # A start that is worse than intercepts alone gives way to them; a step too long is cut back.
            for a in range(size):
                step[a] /= 4
                theta[a] -= 3 * step[a]
                if iteration == 0:
                    theta[a] = np.log(totals[a] / totals[0]) if a < classes else 0.0
            known = 0
            continue
        reached, previous = value, decrement
        while True:
            sound = True
            if known >= 0:
                if known < len(x):
                    _information(x, mass, scores, fitted, known, information)
                # Blocks from two fits need not make a positive-definite whole.
                sound = sweep(information, free, solution) > 0.05
            decrement = 0.0
            for a in range(size):
                total = 0.0
                for b in range(size if free[a] else 0):
                    total += solution[a, b] * gradient[b] if free[b] else 0.0
                step[a] = total
                decrement += total * gradient[a]
            if known == 0 or (sound and 0 <= decrement < min(previous / 8, 100.0)):
                break
            known = 0
        known = -1
        for a in range(size):
            theta[a] += step[a]
        if decrement < tolerance:
            reached += decrement / 2
            break
    for a in range(size + 1):
        solution[a, size] = theta[a] if a < size else 0.0
        solution[size, a] = -solution[a, size]
        solution[0, a] = solution[a, 0] = 0.0
    return reached
