"""A planted graph under two confounders: what each method recovers, and the convex split beside GGLasso.

    python -m benchmarks.latent_glasso [CASE ...]

GGLasso's tolerance is tightened only until its objective is within 1e-4 a column of sepset's.
"""

import contextlib
import io
import sys

import numpy as np
from gglasso.solver.single_admm_solver import ADMM_SGL

import sepset
from benchmarks.harness import print_table, timed

# The side of a grid, and the number of rows.
CASES = {"grid-49": (7, 2000), "grid-100": (10, 2000), "grid-225": (15, 3000), "grid-400": (20, 5000)}


def confounded_grid(side, rows):
    rng, count = np.random.default_rng(side), side * side
    edges = [(v, v + 1) for v in range(count) if (v + 1) % side] + [
        (v, v + side) for v in range(count - side)
    ]
    couplings = np.zeros((count, count))
    couplings[*np.transpose(edges)] = rng.choice([-0.22, 0.22], len(edges))
    root = np.linalg.cholesky(np.eye(count) + couplings + couplings.T)
    samples = rng.normal(size=(rows, count)) @ np.linalg.inv(root)
    samples += 0.7 * rng.normal(size=(rows, 2)) @ rng.normal(size=(2, count))
    return np.corrcoef(samples.T), set(edges)


def objective(sample, sparse, penalty, rank_penalty):
    """At the best low-rank part for this sparse one, which has a closed form."""
    if np.linalg.eigvalsh(sparse)[0] <= 0:
        return np.inf
    root = np.linalg.cholesky(sparse)
    strengths = np.linalg.eigvalsh(root.T @ (sample - rank_penalty * np.eye(len(sample))) @ root).clip(1)
    fit = np.vdot(sample, sparse) - np.linalg.slogdet(sparse)[1] - np.sum(strengths - 1 - np.log(strengths))
    return fit + penalty * (abs(sparse).sum() - sparse.trace())


def wrong_edges(result, truth):
    found = {tuple(sorted((int(edge.a), int(edge.b)))) for edge in result.edges}
    return f"{len(found - truth)} / {len(truth - found)}"


def run_gglasso(sample, penalty, rank_penalty, tolerance):
    with contextlib.redirect_stdout(io.StringIO()):
        solution, _ = ADMM_SGL(
            sample, penalty, np.eye(len(sample)), tol=tolerance, rtol=tolerance, latent=True, mu1=rank_penalty
        )
    return solution["Theta"]


def compare(lab, name):
    side, rows = CASES[name]
    sample, truth = confounded_grid(side, rows)

    def estimate(method, **options):
        return lab.estimate(sample, method=method, sample_size=rows, **options).result()

    penalty = np.sqrt(np.log(len(sample)) / rows)
    penalties = penalty, penalty * side
    seconds, result = timed(lambda: estimate("latent", penalty=penalties[0], rank_penalty=penalties[1]))
    reached = objective(sample, result.gamma.to_sparse().toarray(), *penalties)
    for tolerance in np.geomspace(1e-2, 1e-8, 13):
        theirs = objective(sample, run_gglasso(sample, *penalties, tolerance), *penalties)
        if theirs <= reached + 1e-4 * len(sample):
            break
    peer_seconds, _ = timed(lambda: run_gglasso(sample, *penalties, tolerance), 2)
    untuned_seconds, untuned = timed(lambda: estimate("latent"), 1)
    return {
        "case": name,
        "sepset s": seconds,
        "GGLasso s": peer_seconds,
        "ratio": peer_seconds / seconds,
        "GGLasso's objective, less sepset's": float(theirs - reached),
        "untuned s": untuned_seconds,
        "factors": int(untuned.measures["hidden_factors"]),
        "false / missed": wrong_edges(untuned, truth),
        "glasso's": wrong_edges(estimate("glasso"), truth),
    }


def main(names):
    if unknown := set(names) - set(CASES):
        sys.exit(f"No such case: {', '.join(unknown)}. The cases: {', '.join(CASES)}.")
    with sepset.connect("embedded") as lab:
        print_table("Two hidden factors", [compare(lab, name) for name in names])


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
