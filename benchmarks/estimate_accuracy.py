"""Counts the default `estimate`'s wrong edges on known graphs, beside the lasso in R and pyAgrum."""

import numpy as np

from benchmarks import families
from benchmarks.moral_graphs import NETWORKS, f1, sample_network
from benchmarks.r_estimators import lasso_peer
from benchmarks.seeded_cases import run_cases

FAMILIES = {**families.BINARY, "Gaussian": families.gaussian}
SIZES = (250, 350, 500, 700, 1000, 1400, 2000, 4000, 8000)


def our_errors(lab, draws):
    return np.array([draw.errors(draw.estimate(lab)) for draw in draws])


def peer_errors(draws):
    return np.array([draw.errors(edges) for draw, (_, edges) in zip(draws, lasso_peer(draws), strict=True)])


def wrong_edges(lab, rng, p=64, repeats=4):
    rows = []
    for name, family in FAMILIES.items():
        for n in (1000, 2500):
            draws = [family(p, n, rng) for _ in range(repeats)]
            ours, theirs = our_errors(lab, draws).mean(axis=0), peer_errors(draws).mean(axis=0)
            rows.append(
                {
                    "family": name,
                    "n": n,
                    "sepset false": ours[0],
                    "sepset missed": ours[1],
                    "peer false": theirs[0],
                    "peer missed": theirs[1],
                    "ratio": ours.sum() / theirs.sum() if theirs.sum() else "",
                }
            )
    return rows


def whole_graph(lab, rng, p=36, repeats=4):
    rows = []
    for name in ("grid", "torus", "3-regular", "hub tree", "Gaussian"):
        draws = [FAMILIES[name](p, SIZES[-1], rng) for _ in range(repeats)]
        row = {"family": name}
        for method, errors in (("sepset", lambda draws: our_errors(lab, draws)), ("peer", peer_errors)):
            exact = (n for n in SIZES if np.mean(errors([d.head(n) for d in draws]).sum(axis=1) == 0) >= 0.5)
            row[method] = next(exact, f"over {SIZES[-1]}")
        rows.append(row)
    return rows


def false_share(lab, rng, p=64, repeats=5):
    rows = []
    for kind in ("binary", "categorical", "ordinal", "continuous", "mixed"):
        for n in (1000, 5000):
            draws = [families.typed_grid(kind, p, n, rng) for _ in range(repeats)]
            true = sum(len(draw.edges) for draw in draws)
            row = {"columns": kind, "n": n}
            for rate in (0, 0.1, 0.3):
                false, missed = our_errors(lab, [draw.with_missing(rate, rng) for draw in draws]).sum(axis=0)
                row[f"{rate:.0%} missing"] = f"{false / (true - missed + false):.1%}, {missed / true:.1%}"
            rows.append(row)
    return rows


def independent(lab, rng, repeats=10):
    rows = []
    for kind in (*families.STATES, "mixed"):
        row = {"columns": kind}
        for n in (30, 100, 1000):
            draws = [families.independent(kind, 100, n, rng) for _ in range(repeats)]
            row[f"n = {n}"] = our_errors(lab, draws)[:, 0].mean()
        rows.append(row)
    return rows


def higher_order(lab, rng):
    rows = []
    for name, draw in (
        ("parity", families.parity(100, 2000, rng)),
        ("cycles", families.theta_graph(100_000, rng)),
    ):
        result = lab.estimate(draw.values).result()
        terms = {tuple(sorted(map(int, term.members))) for term in result.terms}
        rows.append(
            {
                "model": name,
                "triples found": f"{len(terms & set(draw.triples))} of {len(draw.triples)}",
                "false triples": len(terms - set(draw.triples)),
                "false, missed edges": draw.errors(families.pairs_of(result)),
            }
        )
    return rows


def networks(lab, rng):
    rows = []
    for name in NETWORKS:
        draw, peers = sample_network(name, 5000, int(rng.integers(1 << 30)))
        best = max(f1(draw, edges) for edges in peers.values())
        rows.append({"network": name, "sepset": f1(draw, draw.estimate(lab)), "pyAgrum": best})
    means = {method: np.mean([row[method] for row in rows]) for method in ("sepset", "pyAgrum")}
    return [*rows, {"network": "mean", **means}]


CASES = {
    "wrong": ("Wrong edges among 64 columns, against glmnet + EBIC or EBICglasso", wrong_edges),
    "whole": ("Rows at which the whole graph of 36 columns is found half the time", whole_graph),
    "false": ("Share of reported edges that are false, and of true edges missed", false_share),
    "independent": ("Edges among 100 independent columns", independent),
    "higher": ("Parity triples, and a graph whose inverse covariance is wrong", higher_order),
    "networks": ("F1 of the moral graph from 5,000 rows; the better of MIIC and hill climbing", networks),
}

if __name__ == "__main__":
    run_cases(__doc__, CASES)
