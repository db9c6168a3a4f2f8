"""Random tables, graphs and models, as files. Variables are called x0, x1, ..., or in UAI files 0, 1, ..."""

import os
from itertools import product

import numpy as np
import pyarrow as pa
from pyarrow import csv

RANDOM = np.random.default_rng(int(os.environ.get("SEED", 7411)))


def random_tree(nodes):
    return [(int(RANDOM.integers(max(0, child - 8), child)), child) for child in range(1, nodes)]


def hub_tree(nodes):
    return [((child - 1) // 30, child) for child in range(1, nodes)]


def band(nodes, width):
    return [(a, b) for b in range(nodes) for a in range(max(0, b - width), b)]


def grid(rows, columns):
    nodes = range(rows * columns)
    return [(v - 1, v) for v in nodes if v % rows] + [(v - rows, v) for v in nodes[rows:]]


def two_parents(nodes):
    """Each node but the first two has the one before it, and another of the last five."""
    return [(v - step, v) for v in range(2, nodes) for step in (1, int(RANDOM.integers(2, min(v, 5) + 1)))]


def copying(rows, tree, states=2):
    """Columns, each of which copies its parent's cell in 45% of the rows."""
    values = RANDOM.integers(states, size=(len(tree) + 1, rows), dtype=np.int8)
    for parent, child in tree:
        values[child] = np.where(RANDOM.random(rows) < 0.45, values[parent], values[child])
    return values


def gaussian(rows, columns, degree):
    """Columns, and the edges of their random graph."""
    shape = columns, columns
    couplings = np.triu((RANDOM.random(shape) < degree / columns) * RANDOM.choice([-1.0, 1.0], shape), 1)
    precision = couplings + couplings.T
    precision += (1 - np.linalg.eigvalsh(precision)[0]) * np.eye(columns)
    values = np.linalg.solve(np.linalg.cholesky(precision).T, RANDOM.normal(size=(columns, rows)))
    return values.round(5), np.argwhere(couplings).tolist()


def as_words(values):
    return np.array([f"s{state}" for state in range(values.max() + 1)])[values]


def write_table(folder, columns, missing=0.0):
    arrays = [pa.array(cells, mask=RANDOM.random(len(cells)) < missing) for cells in columns]
    table = pa.table({f"x{i}": array for i, array in enumerate(arrays)})
    csv.write_csv(table, folder / "table.csv", csv.WriteOptions(quoting_style="none", quoting_header="none"))
    return str(folder / "table.csv")


def read_matrix(path):
    columns = csv.read_csv(path, csv.ReadOptions(use_threads=False)).columns
    return np.array([column.to_numpy() for column in columns], float).T


def write_graph(folder, edges, header="source,target"):
    lines = (f"x{a},x{b}" for a, b in RANDOM.permutation(edges).tolist())
    (folder / "graph.csv").write_text("\n".join([header, *lines, ""]))
    return str(folder / "graph.csv")


def write_markov_network(folder, edges):
    """Binary and pairwise. The tables are symmetric, since programs disagree on the order of UAI's axes."""
    count = max(map(max, edges)) + 1
    lines = ["MARKOV", str(count), "2 " * count, str(len(edges)), *(f"2 {a} {b}" for a, b in edges)]
    lines += [f"4 {a} {b} {b} {c}" for a, b, c in RANDOM.uniform(0.5, 1.6, (len(edges), 3)).round(3).tolist()]
    (folder / "model.uai").write_text("\n".join([*lines, ""]))
    return str(folder / "model.uai")


def write_bayesian_network(folder, nodes):
    """Of three states, in BIF."""
    parents, states = {child: [] for child in range(nodes)}, ("s0", "s1", "s2")
    for parent, child in two_parents(nodes):
        parents[child].append(f"x{parent}")
    lines = ["network unknown {\n}"]
    lines += [f"variable x{v} {{\n  type discrete [ 3 ] {{ s0, s1, s2 }};\n}}" for v in parents]
    for child, own in parents.items():
        lines.append(f"probability ( x{child}{' | ' * bool(own)}{', '.join(own)} ) {{")
        rows = (RANDOM.multinomial(61, RANDOM.dirichlet([2] * 3), 3 ** len(own)) + 1) / 64
        for given, row in zip(product(states, repeat=len(own)), rows.tolist(), strict=True):
            lines.append(f"  {'(' + ', '.join(given) + ')' if own else 'table'} {', '.join(map(str, row))};")
        lines.append("}")
    (folder / "model.bif").write_text("\n".join([*lines, ""]))
    return str(folder / "model.bif")
