"""Times the default `estimate` through the embedded client, on one thread, beside the lasso in R."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import sepset
from benchmarks import families
from benchmarks.harness import timed
from benchmarks.r_estimators import lasso_peer
from benchmarks.seeded_cases import run_cases


def estimate_afresh(values):
    """With a new client, which has not seen the table."""
    with sepset.connect("embedded") as lab:
        return lab.estimate(values).result()


def against_peer(draw):
    seconds, result = timed(lambda: estimate_afresh(draw.values), 5)
    ((peer_seconds, peer_edges),) = lasso_peer([draw])
    return [
        {
            "rows × columns": "{} × {}".format(*draw.values.shape),
            "sepset s": seconds,
            "peer s": peer_seconds,
            "ratio": round(peer_seconds / seconds),
            "sepset false, missed": draw.errors(families.pairs_of(result)),
            "peer false, missed": draw.errors(peer_edges),
        }
    ]


def column_types(lab, rng, p=400, n=5000):
    rows = []
    for kind in ("binary", "categorical", "ordinal", "continuous", "mixed"):
        complete = families.typed_grid(kind, p, n, rng)
        for rate in (0, 0.3):
            draw = complete.with_missing(rate, rng) if rate else complete
            seconds, edges = timed(lambda draw=draw: draw.estimate(lab))
            rows.append(
                {
                    "columns": kind,
                    "missing": f"{rate:.0%}",
                    "seconds": seconds,
                    "times complete binary": seconds / rows[0]["seconds"] if rows else 1.0,
                    "false, missed": draw.errors(edges),
                }
            )
    return rows


def many_states(lab, rng):
    rows = []
    for name, family, p, states in (
        ("chain", families.chain, 300, 15),
        ("chain", families.chain, 300, 8),
        ("common cause", families.common_cause, 20, 4),
        ("common cause", families.common_cause, 20, 12),
    ):
        draws = family(p, 5000, rng, states), family(p, 5000, rng, 2)
        seconds, binary = (timed(lambda draw=draw: draw.estimate(lab), 1)[0] for draw in draws)
        rows.append(
            {
                "graph": name,
                "columns": p,
                "states": states,
                "seconds": seconds,
                "times binary": seconds / binary,
            }
        )
    return rows


def wide(seed):
    """In a process of its own, so that its peak memory is this job's and the table's."""
    draw = families.grid(5000, 10_000, np.random.default_rng(seed), sweeps=20)
    with sepset.connect("embedded") as lab:
        lab.estimate(draw.values[:, :50]).result()
        seconds, result = timed(lambda: lab.estimate(draw.values).result(), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [{"seconds": seconds, "peak GB": peak, "false, missed": draw.errors(families.pairs_of(result))}]


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


CASES = {
    "small": (
        "Binary grid, against glmnet + EBIC",
        lambda lab, rng: against_peer(families.grid(64, 1000, rng)),
    ),
    "large": (
        "Binary grid, against glmnet + EBIC",
        lambda lab, rng: against_peer(families.grid(400, 5000, rng)),
    ),
    "gaussian": (
        "Gaussian, against EBICglasso",
        lambda lab, rng: against_peer(families.gaussian(100, 1000, rng)),
    ),
    "types": ("5000 rows × 400 columns of each type", column_types),
    "states": ("5000 rows of many-state columns", many_states),
    "wide": (
        "10,000 rows × 5,000 binary columns",
        lambda lab, rng: in_new_process(wide, rng.integers(1 << 32)),
    ),
}


if __name__ == "__main__":
    run_cases(__doc__, CASES)
