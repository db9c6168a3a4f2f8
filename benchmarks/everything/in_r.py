"""R's estimators as contenders. R is started first, and is given the table as pyarrow reads it."""

import os

from benchmarks.everything.figures import count_wrong, violation_by
from benchmarks.everything.inputs import read_matrix
from benchmarks.r_estimators import edges_of, estimator


def _graph(name, task, clock):
    with estimator(name) as estimate, clock():
        weights = estimate(read_matrix(task.arguments[0]))
    return count_wrong(task, ((f"x{a}", f"x{b}") for a, b in edges_of(weights)))


def glmnet(task, clock):
    return _graph("glmnet", task, clock)


def qgraph(task, clock):
    return _graph("qgraph", task, clock)


def glasso_fast(task, clock):
    rscript = os.environ.get("GLASSOFAST_RSCRIPT")
    with estimator("glassoFast", task.options["penalty"], rscript=rscript) as estimate, clock():
        precision = estimate(read_matrix(task.arguments[0]))
    return violation_by(task, precision)
