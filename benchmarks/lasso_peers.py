"""The lasso estimators in R that the default search is compared with."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import run_r


def lasso_peer(draws):
    """For each draw, `seconds` and `edges`: EBICglasso's if continuous, else nodewise glmnet's."""
    continuous = draws[0].kinds[0] == "continuous"
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.csv") for number in range(len(draws))]
        for file, draw in zip(files, draws, strict=True):
            np.savetxt(file, draw.values, "%.10g", ",")
        return run_r("ebic_glasso.R" if continuous else "nodewise_glmnet.R", *files)
