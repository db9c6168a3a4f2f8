"""pandas, NetworkX and hmmlearn as contenders. Each imports only its own library."""

from pathlib import Path

import numpy as np
import pyarrow as pa

pa.set_cpu_count(1)


def describe(task, clock):
    import pandas as pd

    with clock():
        frame = pd.read_csv(task.arguments[0], engine="pyarrow")
        frame.isna().sum()
        # Like sepset, it lists no states for a continuous column.
        discrete = [column for _, column in frame.items() if column.head(500).nunique() < 50]
        return sum(column.nunique() for column in discrete)


def _read_graph(nx, path):
    with Path(path).open() as lines:
        next(lines)
        return nx.Graph(line.rstrip().split(",") for line in lines)


def triangulate(task, clock):
    import networkx as nx

    with clock():
        return nx.approximation.treewidth_min_degree(_read_graph(nx, task.arguments[0]))[0]


def separate(task, clock):
    import networkx as nx

    path, *ends = task.arguments
    with clock():
        return len(nx.minimum_node_cut(_read_graph(nx, path), *ends))


def fit_hmm(task, clock):
    import pandas as pd
    from hmmlearn.hmm import CategoricalHMM

    with clock():
        frame = pd.read_csv(task.arguments[0], dtype="category")
        rows = np.column_stack([column.cat.codes for _, column in frame.items()])
        model = CategoricalHMM(3, n_iter=10_000, random_state=0, implementation="scaling")
        model.fit(rows.reshape(-1, 1), np.full(len(rows), rows.shape[1]))
