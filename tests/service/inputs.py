"""Small inputs with known answers."""

import networkx as nx
import numpy as np

from tests.reference_data import ROOT

VOTES = ROOT / "examples" / "house_votes.csv"


def chain(rows=500, columns=5, seed=0):
    """A binary Markov chain: each column copies the last, but for one time in five."""
    flips = np.random.default_rng(seed).random((rows, columns)) < [0.5] + [0.2] * (columns - 1)
    return (np.cumsum(flips, axis=1) % 2).astype(np.int8)


def pairs(estimate):
    return {frozenset((edge.a, edge.b)) for edge in estimate.edges}


def chain_pairs(columns=5):
    return {frozenset((str(index), str(index + 1))) for index in range(columns - 1)}


def slow_job(lab, seconds):
    """A search that takes as long as it is told to."""
    return lab.triangulate(nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)), seconds=seconds)


def bearer(token):
    return [("authorization", f"Bearer {token}")]
