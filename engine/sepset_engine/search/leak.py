"""What a neighbour's missing cells do to a test.

Where a neighbour is missing it stands at its mean, so its effect leaks into the slopes of whatever it is
correlated with. To first order, the leak is the bias of omitting it, times the odds that it is missing.
"""

import numpy as np

from sepset_engine.arrays import Bools, Floats, Ints
from sepset_engine.search.regression import inner_kernel, sweep


@inner_kernel
def _wald(reduced: Floats, tested: Bools, slopes: Floats) -> float:
    total = 0.0
    for a in range(len(tested)):
        for b in range(len(tested) if tested[a] else 0):
            total += slopes[a] * reduced[a, b] * slopes[b] if tested[b] else 0.0
    return total


@inner_kernel
def assess_leak(
    solution: Floats, reduced: Floats, tested: Bools, term_of: Ints, odds: Floats
) -> tuple[float, float, int]:
    """The Wald statistics of the corrected slopes and of the leak, as shares of that of the tested slopes.

    Also the term that leaks most, or -1. `reduced` is `solution` swept on the tested parameters.
    """
    last = len(tested)
    slopes, leak, part = np.zeros(last), np.zeros(last), np.zeros(last)
    omitted, without = np.empty(last, np.bool_), np.empty((last + 1, last + 1))
    worst, largest = -1, 0.0
    for t in range(len(odds)):
        if odds[t] > 0:
            for a in range(last):
                omitted[a] = term_of[a] == t and not tested[a]
            sweep(solution, omitted, without)
            for a in range(last):
                part[a] = (without[a, last] - solution[a, last]) * odds[t]
                leak[a] += part[a]
            harm = _wald(reduced, tested, part)
            if harm > largest:
                worst, largest = t, harm
    if worst < 0:
        return 1.0, 0.0, worst
    for a in range(last):
        slopes[a] = solution[a, last]
        part[a] = slopes[a] - leak[a]
    whole = _wald(reduced, tested, slopes) + 1e-100
    return _wald(reduced, tested, part) / whole, _wald(reduced, tested, leak) / whole, worst
