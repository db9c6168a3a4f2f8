"""What shows that two programs did the same work. Each function reads a result of sepset's."""

import numpy as np

from benchmarks.everything.inputs import read_matrix
from benchmarks.harness import kkt_violation


def count_wrong(task, pairs):
    return len({frozenset(pair) for pair in pairs} ^ task.true_edges)


def violation_by(task, precision):
    return kkt_violation(np.corrcoef(read_matrix(task.arguments[0]).T), precision, task.options["penalty"])


def wrong_edges(task, result):
    return count_wrong(task, result.graph.edges)


def kkt(task, result):
    spreads = read_matrix(task.arguments[0]).std(axis=0)  # Γ is in the columns' own units
    return violation_by(task, result.gamma.to_sparse().toarray() * np.outer(spreads, spreads))


def states(task, result):
    return sum(len(column.states) for column in result.columns.values())


def width(task, result):
    return result.width


def separator_size(task, result):
    return len(result.separator)


def largest_entry(task, model):
    return model.table("x3").values.max()


def first_marginal(task, result):
    return result.marginals["0"]["0"]


def log_value(task, result):
    return result.log_value


def mean_marginal(task, result):
    return result.table["x3=s0"].to_numpy().mean()


def share_of_state(task, result):
    return (result.to_pandas()["x3"] == "s0").mean()
