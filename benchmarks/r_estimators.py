"""The estimators of peers/estimators.R, as functions from a table to a square matrix."""

import os
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import HERE, timed


@contextmanager
def estimator(package, *settings, rscript=None):
    """R and the package are loaded on entry, so a call's time is its own."""
    program = [rscript or os.environ.get("RSCRIPT", "Rscript"), HERE / "peers" / "estimators.R"]
    with TemporaryDirectory() as folder:
        file = Path(folder, "matrix")
        command = [*program, package, file, *map(str, settings)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as r:

            def wait():
                if not r.stdout.readline():
                    raise RuntimeError(f"R failed with {package}")

            def estimate(table):
                rows, columns = table.shape
                np.asfortranarray(table, float).T.tofile(file)
                print(rows, columns, file=r.stdin, flush=True)
                wait()
                return np.fromfile(file).reshape(columns, columns)

            wait()
            yield estimate


def edges_of(weights):
    return np.argwhere(np.triu(weights, 1)).tolist()


def lasso_peer(draws):
    """For each draw, the seconds and edges of EBICglasso if it is continuous, else of nodewise glmnet."""
    with estimator("qgraph" if draws[0].kinds[0] == "continuous" else "glmnet") as estimate:
        estimate(draws[0].values[:, :3])  # R loads and compiles code on its first use
        runs = [timed(partial(estimate, draw.values), 1) for draw in draws]
    return [(seconds, edges_of(weights)) for seconds, weights in runs]
