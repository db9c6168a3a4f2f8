import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def chain():
    """A frame whose graph is x – y – z."""
    x, e, f = np.random.default_rng(1).normal(size=(3, 600))
    return pd.DataFrame({"x": x, "y": x + e, "z": x + e + f}).round(4)


@pytest.fixture
def chain_file(chain, tmp_path):
    chain.to_csv(tmp_path / "chain.csv", index=False)
    return tmp_path / "chain.csv"


@pytest.fixture(scope="session")
def chain_edges(chain, embedded):
    edges = embedded.estimate(chain).result().to_arrow().to_pylist()
    assert {(edge["a"], edge["b"]) for edge in edges} == {("x", "y"), ("y", "z")}
    return edges
