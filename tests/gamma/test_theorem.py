"""On random graphs with two to four states: Γ equals the dense inverse, and has the zeros it should."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sepset
from tests.gamma.truth import assert_close, dense_gamma, joint, random_model


@st.composite
def models(draw, trees=False):
    counts = draw(st.lists(st.integers(2, 4), min_size=3, max_size=7).filter(lambda c: np.prod(c) <= 1200))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    nodes = range(len(counts))
    if trees:
        edges = [(random.integers(node), node) for node in nodes[1:] if random.random() < 0.9]
    else:
        edges = [pair for pair in combinations(nodes, 2) if random.random() < 0.45]
    graph = nx.empty_graph(map(str, nodes))
    graph.add_edges_from((str(a), str(b)) for a, b in edges)
    return random_model(counts, list(nx.find_cliques(graph)), random, 0.4), graph


def checked(lab, model, **options):
    """Γ, once it has matched the dense inverse, and a test of whether a block of that inverse is zero."""
    gamma = lab.gamma(model, **options).result()
    dense = dense_gamma(*joint(model), gamma.sets)
    assert_close(gamma.to_numpy(), dense)
    assert len({(block.a, block.b) for block in gamma.blocks}) == len(gamma.blocks)
    sizes = [len(gamma.block(names, names)) for names in gamma.sets]
    places = dict(zip(gamma.sets, np.split(np.arange(len(dense)), np.cumsum(sizes)[:-1]), strict=True))
    scaled = dense / np.sqrt(np.outer(dense.diagonal(), dense.diagonal()))
    return gamma, lambda a, b: np.abs(scaled[np.ix_(places[a], places[b])]).max() < 1e-9


def subsets(groups):
    return {part for group in groups for size in range(len(group)) for part in combinations(group, size + 1)}


def clique_tree(cliques):
    tree = nx.empty_graph(cliques)
    tree.add_weighted_edges_from((a, b, len(set(a) & set(b))) for a, b in combinations(cliques, 2))
    return nx.maximum_spanning_tree(tree)


@given(models())
def test_cliques_are_zero_exactly_outside_a_maximal_clique(embedded, case):
    gamma, is_zero = checked(embedded, case[0])
    assert set(gamma.sets) == subsets(gamma.cliques)
    stored = {(block.a, block.b) for block in gamma.blocks}
    for a, b in combinations(gamma.sets, 2):
        together = any({*a, *b} <= set(clique) for clique in gamma.cliques)
        assert is_zero(a, b) != together
        assert ((a, b) in stored) == together


@given(models(), st.randoms(use_true_random=False))
def test_any_order_gives_cliques_with_the_running_intersection_property(embedded, case, random):
    model, graph = case
    gamma, _ = checked(embedded, model, order=random.sample(model.variables, len(graph)))
    triangulated = nx.compose(graph, nx.Graph(gamma.fill_edges))
    assert set(map(frozenset, nx.find_cliques(triangulated))) == set(map(frozenset, gamma.cliques))
    tree = clique_tree(gamma.cliques)
    assert all(nx.is_connected(tree.subgraph(c for c in tree if node in c)) for node in graph)


@given(models())
def test_separators_are_zero_off_the_triangulation(embedded, case):
    model, graph = case
    gamma, is_zero = checked(embedded, model, statistics="separators")
    separators = [sorted(set(a) & set(b)) for a, b in clique_tree(gamma.cliques).edges]
    assert set(gamma.sets) == subsets([*separators, *zip(graph)])
    for a, b in nx.non_edges(nx.compose(graph, nx.Graph(gamma.fill_edges))):
        assert is_zero((a,), (b,))
        assert not gamma.block(a, b).any()


@given(models(trees=True))
def test_vertices_show_a_forest(embedded, case):
    model, graph = case
    gamma, is_zero = checked(embedded, model, statistics="vertices")
    for a, b in combinations(graph, 2):
        assert is_zero((a,), (b,)) != graph.has_edge(a, b)
        assert gamma.block(a, b).any() == graph.has_edge(a, b)


@given(models())
def test_vertices_of_any_graph(embedded, case):
    gamma, _ = checked(embedded, case[0], statistics="vertices")
    assert gamma.sets == list(zip(case[0].variables))


@given(models(), st.integers(0, 2))
def test_a_neighbourhood_shows_the_original_graph(embedded, case, node):
    (model, graph), node = case, str(node)
    gamma, is_zero = checked(embedded, model, statistics="neighbourhood", node=node)
    assert set(gamma.sets) == subsets([sorted(graph[node]), *zip(graph)])
    for other in nx.non_neighbors(graph, node):
        assert is_zero((node,), (other,))
        assert not gamma.block(node, other).any()


@given(models(), st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=3, unique=True), max_size=5))
def test_listed_sets_need_not_follow_the_graph(embedded, case, sets):
    model, graph = case
    sets = [members for members in sets if max(members) < len(graph)]
    gamma, _ = checked(embedded, model, statistics=sets)
    assert set(gamma.sets) == {tuple(map(str, sorted(members))) for members in [*sets, *zip(graph)]}


@settings(max_examples=5)
@given(st.integers(0, 100))
def test_a_block_follows_the_order_of_the_names_given(embedded, seed):
    model = random_model([3, 4, 2], [(0, 1, 2)], seed)
    gamma = embedded.gamma(model).result()
    matrix, place = gamma.to_numpy(), gamma.labels.index
    rows = [place(f"0={s},1={t}") for t, s in product([1, 2, 3], [1, 2])]
    columns = [place(f"1={t}") for t in [1, 2, 3]]
    np.testing.assert_array_equal(gamma.block(("1", "0"), ("1",)), matrix[np.ix_(rows, columns)])


def test_a_state_that_is_nearly_certain_loses_no_digits(embedded):
    rare = 1e-20
    table = np.array([[rare, 3 * rare], [0.3, 0.7]])
    gamma = embedded.gamma(sepset.Model.from_factors({"a": 2, "b": 2}, {("a", "b"): table}), None, "vertices")
    covariance, variances = 0.7 * rare - 0.3 * 3 * rare, 4 * rare * 0.21
    assert gamma.result().block("a", "b") == pytest.approx(-covariance / variances)
