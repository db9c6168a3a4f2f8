"""Triangulation against published optima, pyAgrum and NetworkX. Every time starts from the file.

python -m benchmarks.triangulation [networks] [treewidth] [scale], or the names of single graphs.
"""

import csv
import gzip
import math
import sys

import networkx as nx
import pyagrum as gum
from networkx.algorithms.approximation import treewidth_min_fill_in

import sepset
from benchmarks.harness import DATA, print_table, timed

# NetworkX takes minutes on these, so their rows have only its width from the reference file.
TOO_SLOW_FOR_NETWORKX = {"ex169", "he101"}


def chosen_rows(folder, column, cases):
    with (DATA / folder / "reference.csv").open() as file:
        return [row for row in csv.DictReader(file) if folder in cases or row[column] in cases]


def default_search(path):
    # A new client has not seen the file, and so must read it.
    with sepset.connect("embedded") as lab:
        return lab.triangulate(path).result()


def ours(lab, path):
    """The default search with its time from the file, and the search of one second."""
    return *timed(lambda: default_search(path)), lab.triangulate(path, seconds=1).result()


def network_row(lab, row):
    seconds, default, searched = ours(lab, DATA / "networks" / f"{row['network']}.bif.gz")
    best = int(row["optimal_total_table_size"] or row["known_order_total_table_size"])
    return {
        "network": row["network"],
        "best known": best,
        "is optimum": bool(row["optimal_total_table_size"]),
        "seconds=1": searched.total_size,
        "over best": f"{searched.total_size / best:.4f}",
        "default": default.total_size,
        "default, s": seconds,
        "pyAgrum": int(row["pyagrum_total_table_size"]),
        "NetworkX": int(row["networkx_total_table_size"]),
    }


def pace_graph(path):
    with gzip.open(path, "rt") as file:
        problem, *edges = (line.split() for line in file if not line.startswith("c"))
    return int(problem[2]), [(int(a) - 1, int(b) - 1) for a, b in edges]


def networkx_search(path):
    count, edges = pace_graph(path)
    graph = nx.empty_graph(count)
    graph.add_edges_from(edges)
    return treewidth_min_fill_in(graph)


def pyagrum_search(path):
    count, edges = pace_graph(path)
    graph = gum.UndiGraph()
    graph.addNodes(count)
    for a, b in edges:
        graph.addEdge(a, b)
    return gum.JunctionTreeGenerator().junctionTree(graph)


def treewidth_row(lab, row):
    path = DATA / "treewidth" / f"{row['instance']}.gr.gz"
    seconds, default, searched = ours(lab, path)
    skipped = row["instance"] in TOO_SLOW_FOR_NETWORKX
    theirs = math.nan if skipped else timed(lambda: networkx_search(path), 1)[0]
    return {
        "graph": row["instance"],
        "optimum": int(row["optimal_width"]) if row["optimal_width"] else "",
        "seconds=1": searched.width,
        "default": default.width,
        "pyAgrum": int(row["pyagrum_width"]),
        "NetworkX": min(int(row["networkx_min_fill_width"]), int(row["networkx_min_degree_width"])),
        "default, s": seconds,
        "pyAgrum, s": timed(lambda: pyagrum_search(path))[0],
        "NetworkX, s": theirs,
        "NetworkX over default": theirs / seconds,
    }


def scale_row(lab, length):
    graph = sepset.Graph.from_networkx(nx.grid_2d_graph(3, length))
    seconds, result = timed(lambda: lab.triangulate(graph).result())
    return {"nodes": len(graph.nodes), "cliques": len(result.cliques), "width": result.width, "s": seconds}


def share(outcomes):
    outcomes = list(outcomes)
    return f"{sum(outcomes)} of {len(outcomes)}"


def print_rivalry(rows):
    kept_up = share(row["default"] <= min(row["pyAgrum"], row["NetworkX"]) for row in rows)
    print(f"The default is no worse than either peer (their results are the reference file's): {kept_up}")


def main(cases):
    with sepset.connect("embedded") as lab:
        lab.triangulate(nx.grid_2d_graph(5, 5)).result()
        if rows := [network_row(lab, row) for row in chosen_rows("networks", "network", cases)]:
            print_table("Total table size", rows)
            optimal = share(row["seconds=1"] == row["best known"] for row in rows if row["is optimum"])
            near = share(row["seconds=1"] <= 1.1 * row["best known"] for row in rows if not row["is optimum"])
            print(f"Published optima reached: {optimal}. Others within 10% of the best known: {near}")
            print_rivalry(rows)
        if rows := [treewidth_row(lab, row) for row in chosen_rows("treewidth", "instance", cases)]:
            print_table("Width", rows)
            optimal = share(row["seconds=1"] == row["optimum"] for row in rows if row["optimum"])
            print(f"Optimal widths reached: {optimal}")
            print_rivalry(rows)
        if "scale" in cases:
            print_table("Grids three nodes wide", [scale_row(lab, length) for length in (3_334, 33_334)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["networks", "treewidth", "scale"])
