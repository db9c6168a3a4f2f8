"""The estimators of peers/estimators.R, as functions from a table to a square matrix."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import HERE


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
