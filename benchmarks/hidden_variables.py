"""Hidden variables: `python -m benchmarks.hidden_variables [hmm] [errors] [splice]`.

An error is the mean of |estimate / truth − 1| over the probabilities of 1,000 fresh rows.

- hmm: 16 positions, with 3 hidden and 4 observed states. sepset's times include reading the table.
  hmmlearn gets one start, its faster implementation, and tables shared between positions, as the true ones
  are. It is stopped after HMMLEARN_SECONDS, and then its time and ratio are lower bounds.
- errors: the spectral method's raw estimates on five models, each the mean of five runs.
- splice: a model per class on the splice-junction DNA, by five-fold cross-validation.
"""

import sys
import time

import numpy as np
from pyarrow import csv

import sepset
from benchmarks.harness import DATA, print_table, timed
from tests.latent import truth

HMMLEARN_SECONDS = 60
FOLDS = 5


def log_probabilities(lab, model, cases):
    return lab.infer(model, task="probability", cases=cases).result().table["log_z"].to_numpy()


def fit_hmmlearn(rows):
    from hmmlearn.base import ConvergenceMonitor
    from hmmlearn.hmm import CategoricalHMM

    class Budget(ConvergenceMonitor):
        @property
        def converged(self):
            self.stopped = not super().converged and time.perf_counter() > deadline
            return super().converged or self.stopped

    model = CategoricalHMM(3, n_iter=10_000, random_state=0, implementation="scaling")
    model.monitor_ = Budget(model.tol, model.n_iter, verbose=False)
    deadline = time.perf_counter() + HMMLEARN_SECONDS
    return model.fit(rows.reshape(-1, 1), np.full(len(rows), rows.shape[1]))


def hmm(lab):
    network = truth.hmm(16)
    graph, fresh = sepset.latent.hmm(network.observed, 3), network.sample(1000, seed=99)
    true, cases = truth.chain_log_probabilities(network, fresh), network.table(fresh)
    for method in ("spectral", "em"):
        lab.fit(cases, graph, method=method).result()
    results = []
    for count in (1000, 100_000):
        rows = network.sample(count, seed=0)
        runs = {}
        for method, repeats in (("spectral", 5), ("em", 1)):
            # In another order each time, so that the table is never found in a cache.
            tables = iter([network.table(np.roll(rows, shift + repeats, 0)) for shift in range(repeats)])
            seconds, model = timed(
                lambda m=method, t=tables: lab.fit(next(t), graph, method=m).result(), repeats
            )
            runs["spectral" if method == "spectral" else "em, 3 starts"] = (
                seconds,
                log_probabilities(lab, model, cases),
            )
        seconds, peer = timed(lambda rows=rows: fit_hmmlearn(rows), 1)
        ending = "stopped unconverged" if peer.monitor_.stopped else "converged"
        logs = np.array([peer.score(row[:, None]) for row in fresh])
        runs[f"hmmlearn, {ending} after {peer.monitor_.iter} steps"] = seconds, logs
        results += [
            {
                "rows": count,
                "method": name,
                "seconds": seconds,
                "times the spectral": round(seconds / runs["spectral"][0]),
                "error": np.abs(np.expm1(logs - true)).mean(),
            }
            for name, (seconds, logs) in runs.items()
        ]
    print_table("A hidden Markov model of 16 positions", results)


def errors(lab):
    results = []
    for build in (truth.hmm, truth.second_order, truth.factorial, truth.tree, truth.loopy):
        network, row = build(), {"model": build.__name__.replace("_", " ")}
        for count in (1000, 10_000, 100_000):
            runs = []
            for seed in range(5):
                fresh = network.sample(1000, seed=100 + seed)
                model = lab.fit(network.table(network.sample(count, seed)), network.graph, network.hidden)
                job = lab.infer(model.result(), task="probability", cases=network.table(fresh), raw=True)
                raw = job.result().table["raw_probability"].to_numpy()
                runs.append(np.abs(raw / network.joint[tuple(fresh.T)] - 1).mean())
            row[f"{count:,} rows"] = np.mean(runs)
        results.append(row)
    print_table("Errors of the spectral method", results)


def splice(lab):
    path = DATA / "tables" / "splice_dna.csv.gz"
    if not path.exists():
        print(f"\nSkipped splice: {path} is absent.")
        return
    table = csv.read_csv(path)
    classes = np.unique(table["class"].to_numpy(), return_inverse=True)[1]
    table = table.drop_columns("class")
    names = table.column_names
    # A base that one class never has at some position must still be a state of its model.
    states = dict.fromkeys(names, tuple("ACGT"))
    folds = np.random.default_rng(0).permutation(len(table)) % FOLDS
    results = []
    for name, graph, options in (
        ("no hidden variables, independent bases", sepset.Graph(names), {}),
        ("spectral HMM, 2 states", sepset.latent.hmm(names, 2), {}),
        ("spectral HMM, 3 states", sepset.latent.hmm(names, 3), {}),
        ("spectral HMM, 4 states", sepset.latent.hmm(names, 4), {}),
        ("spectral second-order HMM, 2 states", sepset.latent.hmm(names, 2, order=2), {}),
    ):
        wrong, seconds = 0, 0.0
        for fold in range(FOLDS):
            held_out, scores = folds == fold, []
            for label in range(classes.max() + 1):
                rows = table.filter(~held_out & (classes == label))
                start = time.perf_counter()
                model = lab.fit(rows, graph, states=states, **options).result()
                seconds += time.perf_counter() - start
                scores.append(log_probabilities(lab, model, table.filter(held_out)) + np.log(len(rows)))
            wrong += np.count_nonzero(np.argmax(scores, axis=0) != classes[held_out])
        results.append(
            {"model": name, "held-out error": f"{wrong / len(table):.2%}", "seconds a fold": seconds / FOLDS}
        )
    print_table("Splice junctions, one model per class", results)


if __name__ == "__main__":
    CASES = {"hmm": hmm, "errors": errors, "splice": splice}
    with sepset.connect("embedded") as client:
        for case in sys.argv[1:] or CASES:
            CASES[case](client)
