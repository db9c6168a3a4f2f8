"""Small inputs with known answers."""

import secrets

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


def put_out_of_reach(blob):
    """Opening the blob fails, as on a store that is away, until the function that this returns is called."""
    aside = blob.rename(blob.with_name(f"aside-{blob.name}"))
    blob.symlink_to(blob.parent)
    return lambda: aside.replace(blob)


def held_job(server, lab, kind="describe", **options):
    """A job on `chain()` that keeps its worker busy, at no cost, until its `release()`."""
    dataset = lab.upload(chain(), f"{secrets.token_hex(4)}.npy")
    release = put_out_of_reach(server.data / "blobs" / dataset.id)
    job = getattr(lab, kind)(dataset, **options)
    job.release = release
    return job


def bearer(token):
    return [("authorization", f"Bearer {token}")]
