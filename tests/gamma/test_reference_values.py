"""The four-node examples of Loh and Wainwright (2013), with fields of 0.1 and couplings of 2."""

import numpy as np
import pytest

import sepset
from tests.gamma.truth import CHAIN, CYCLE, ising


def test_chain_over_the_vertices(lab):
    gamma = lab.gamma(ising(CHAIN), statistics="vertices").result()
    expected = [[9.80, -3.59, 0, 0], [-3.59, 34.30, -4.77, 0], [0, -4.77, 34.30, -3.59], [0, 0, -3.59, 9.80]]
    np.testing.assert_allclose(gamma.to_sparse().toarray(), expected, atol=0.005)
    assert gamma.to_sparse().nnz == 10
    assert (gamma.estimate, gamma.statistics, gamma.fill_edges) == ("exact", "vertices", [])
    assert gamma.labels == ["1=1", "2=1", "3=1", "4=1"]


def test_cycle_over_the_vertices_is_dense(embedded):
    gamma = embedded.gamma(ising(CYCLE), statistics="vertices").result()
    expected = [np.roll([51.37, -5.37, -0.17, -5.37], shift) for shift in range(4)]
    np.testing.assert_allclose(gamma.to_numpy(), expected, atol=0.005)


@pytest.mark.parametrize(
    "options",
    [
        {"statistics": [("1", "3")]},
        {"statistics": [[1], [2], [3], [4], [3, 1], [1, 3]]},
        {"statistics": [("1", "3")], "chords": [("2", "4")]},
        {"statistics": "separators", "chords": [("1", "3")]},
        {"statistics": "separators", "order": ["2", "4", "1", "3"]},
        {"statistics": "neighbourhood", "node": "2"},
        {"statistics": "separators", "graph": [*CYCLE, ("1", "3")]},
    ],
)
def test_cycle_with_one_product(embedded, options):
    gamma = embedded.gamma(ising(CYCLE), **options).result()
    expected = [
        [1145.24, -18.86, 1093.70, -18.86, -1141.74],
        [-18.86, 51.54, -18.86, 0, 14.08],
        [1093.70, -18.86, 1145.24, -18.86, -1141.74],
        [-18.86, 0, -18.86, 51.54, 14.08],
        [-1141.74, 14.08, -1141.74, 14.08, 1191.71],
    ]
    assert gamma.sets[4:] == [("1", "3")]
    np.testing.assert_allclose(gamma.to_numpy(), expected, atol=0.005)


def test_the_other_chord_gives_the_other_zero(embedded):
    gamma = embedded.gamma(ising(CYCLE), statistics="separators", chords=[("2", "4")]).result()
    assert gamma.block("1", "3") == 0
    assert gamma.block("2", "4") == pytest.approx(1093.70, abs=0.005)


def test_cycle_over_all_cliques(lab):
    gamma = lab.gamma(ising(CYCLE), chords=[("1", "3")]).result()
    assert gamma.to_sparse().shape == (11, 11)
    assert (sorted(gamma.cliques), gamma.fill_edges) == ([("1", "2", "3"), ("1", "3", "4")], [("1", "3")])
    for names, value in [("1", 4360.16), ("2", 4330.40), ("123", 5455.90)]:
        assert gamma.block(tuple(names), tuple(names)) == pytest.approx(value, abs=0.005)
    for names in ["4", "34", "14"]:
        assert gamma.block(("2",), tuple(names)) == 0


def test_a_zero_in_a_gaussian_precision_is_not_a_zero_covariance(embedded):
    model = sepset.Model.gaussian(dict.fromkeys("abc", 0), [[2, -1, 0], [-1, 2, -1], [0, -1, 2]])
    gamma = embedded.gamma(model).result()
    assert gamma.block("a", "c") == 0
    assert np.linalg.inv(gamma.to_numpy())[0, 2] == pytest.approx(1 / 4)
    assert gamma.partial_correlations == pytest.approx({("a", "b"): 0.5, ("b", "c"): 0.5})
