"""The job as users meet it: streaming, large results, bad input and the command."""

import csv
import json
from itertools import combinations

import numpy as np
import pytest

import sepset
from sepset.v1.gamma_pb2 import GammaSpec
from sepset.v1.jobs_pb2 import JobSpec
from tests.gamma.truth import CHAIN, CYCLE, assert_close, dense_gamma, draw, ising, joint, random_model

TABLE = draw(ising(CYCLE, -0.7, 0.7), 800, 0)
CONTINUOUS = dict(zip("1234", np.random.default_rng(0).normal(size=(4, 50)), strict=True))


def test_streamed_blocks_are_the_labelled_blocks_of_the_result(lab):
    table = np.random.default_rng(0).uniform(1, 2, (3, 2))
    model = sepset.Model.from_factors(
        {"size": ["S", "M", "L"], "a,b": ["no", ">=1"]}, {("size", "a,b"): table}
    )
    job = lab.gamma(model)
    blocks, gamma = [part for part in job.stream() if isinstance(part, sepset.GammaBlock)], job.result()
    assert gamma.labels == ["size=M", "size=L", "a,b=>=1", "size=M,a,b=>=1", "size=L,a,b=>=1"]
    assert len(blocks) == 6
    matrix = gamma.to_numpy()
    for block in blocks:
        places = (list(map(gamma.labels.index, own)) for own in (block.row_labels, block.column_labels))
        np.testing.assert_array_equal(block.values, matrix[np.ix_(*places)])
        np.testing.assert_array_equal(block.values.T, gamma.block(block.b, block.a))
    sparse = gamma.to_sparse()
    assert (sparse.indices.tolist(), sparse.data.tolist()) == ([*range(5)] * 5, matrix.ravel().tolist())
    entries = gamma.to_arrow().to_pydict()
    assert (entries["row"][::5], entries["column"][:5]) == (gamma.labels, gamma.labels)
    assert entries["value"] == matrix.ravel().tolist()


def test_a_block_larger_than_a_message(remote):
    model = random_model([30, 30], [(0, 1)], 0, 0.1)
    job = remote.gamma(model)
    gamma = job.result()
    assert_close(gamma.to_numpy(), dense_gamma(*joint(model), gamma.sets), 1e-8)
    streamed = {(part.a, part.b): part.values for part in job.stream() if isinstance(part, sepset.GammaBlock)}
    np.testing.assert_array_equal(streamed[("0", "1"), ("0", "1")], gamma.block(("0", "1"), ("0", "1")))


def test_many_batches_of_blocks(remote):
    """Along a uniform band every clique's blocks are alike, wherever the batches are cut."""
    count = 3000
    factors = [(range(first, first + 4), np.ones((2,) * 4)) for first in range(count - 3)]
    model = sepset.Model.from_factors(dict.fromkeys(range(count), 2), factors)
    blocks = [part for part in remote.gamma(model).stream() if isinstance(part, sepset.GammaBlock)]
    assert len({(block.a, block.b) for block in blocks}) == len(blocks) == 120 + 92 * (count - 4)
    widest = [block.values.item() for block in blocks if len(block.a) == len(block.b) == 4]
    assert widest == pytest.approx([256] * (count - 3))


def test_a_bayesian_network_with_a_one_state_variable(embedded):
    tables = {"a": [0.3, 0.7], "fixed": [1], "b": [[[0.2, 0.8]], [[0.6, 0.4]]]}
    model = sepset.Model.bayesian_network({"a": 2, "fixed": 1, "b": 2}, tables, {"b": ["a", "fixed"]})
    gamma = embedded.gamma(model).result()
    assert_close(gamma.to_numpy(), dense_gamma(*joint(model), [("a",), ("b",), ("a", "b")]))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE, {"graph": [("1", "five")]}, "'five' is not a column"),
        (TABLE, {"graph": sepset.Graph(edges=[*CHAIN, ("4", "1")], directed=True)}, "cycle"),
        (TABLE, {"statistics": "edges"}, "not one of: cliques"),
        (TABLE, {"statistics": 3}, "cannot be used"),
        (TABLE, {"statistics": "neighbourhood"}, "need a `node`"),
        (TABLE, {"node": "1"}, "no others take one"),
        (TABLE, {"statistics": [("1", "1")]}, "each once"),
        (TABLE, {"statistics": [()]}, "one or more"),
        (TABLE, {"statistics": [("1", "9")]}, "'9' is not a column"),
        (TABLE, {"estimate": "exact"}, "not one of: constrained"),
        (TABLE, {"estimate": "selection"}, "over the statistics 'vertices'"),
        (TABLE, {"graph": CYCLE, "order": ["1", "2"]}, "leaves out '3'"),
        (TABLE, {"chords": [("1", "1")]}, "itself"),
        (TABLE, {"sample_size": 1}, "at least 2"),
        ({**TABLE, "k": np.ones(800)}, {"statistics": [("1", "k")]}, "'k' has only one state"),
        (
            {**TABLE, "id": [f"row {n}" for n in range(800)]},
            {"graph": [("1", "id")]},
            "'id', which is left out",
        ),
        ({"a": np.ones(9), "b": np.ones(9)}, {"graph": [("a", "b")]}, "constant"),
        (CONTINUOUS, {"graph": CYCLE, "statistics": [("1", "3")]}, "continuous"),
        (CONTINUOUS, {"graph": CYCLE, "chords": [("1", "3")]}, "needs no triangulation"),
        (ising(CYCLE), {"graph": CHAIN}, "lacks the model's edge '1'–'4'"),
        (ising(CYCLE), {"estimate": "unconstrained"}, "`estimate` is for tables"),
        (ising(CYCLE), {"exclude": ["1"]}, "`exclude` is for tables"),
        (ising(CHAIN, 0, -np.inf), {}, "Γ does not exist.*1=1, 2=1 has probability zero"),
        (ising(CHAIN, 0, 400), {}, "beyond floating point"),
        (ising(CHAIN, -30, 40), {"statistics": [("1", "2", "3"), ("1", "2")]}, "singular in floating point"),
    ],
)
def test_bad_input_is_explained(embedded, data, options, message):
    with pytest.raises(sepset.InvalidInputError, match=message):
        embedded.gamma(data, **options).result()


@pytest.mark.parametrize(
    "fields", [{"statistics": 99}, {"estimate": 1}, {"sets": [{"members": ["1", "2"]}]}, {"data": {}}]
)
def test_the_worker_checks_what_the_client_would_not_send(embedded, fields):
    spec = GammaSpec(**{"data": {"dataset_id": embedded.dataset_id(TABLE)}, **fields})
    with pytest.raises(sepset.InvalidInputError):
        embedded.submit(JobSpec(gamma=spec)).result()


def test_too_many_statistics_are_refused_with_their_size_and_a_cheaper_choice(embedded):
    model = random_model([2] * 20, combinations(range(20), 2), 0, 0.1)
    with pytest.raises(sepset.LimitError, match=r"1,048,575 statistics would need 16 TiB.*'separators'"):
        embedded.gamma(model).result()
    assert embedded.gamma(model, statistics="separators").result().size == 20


@pytest.mark.parametrize("estimate", ["constrained", "unconstrained"])
def test_the_neighbourhood_of_a_hub_is_refused(embedded, estimate):
    table, star = np.random.default_rng(0).integers(2, size=(50, 80)), [(0, leaf) for leaf in range(1, 80)]
    with pytest.raises(sepset.LimitError, match=r"would need.*'vertices'"):
        embedded.gamma(table, star, "neighbourhood", node=0, estimate=estimate).result()


@pytest.fixture
def files(tmp_path):
    table, graph = tmp_path / "table.csv", tmp_path / "graph.csv"
    rows = np.column_stack(list(TABLE.values()))
    np.savetxt(table, rows, "%d", ",", header="x1,x2,x3,x4", comments="")
    graph.write_text("a,b\n" + "".join(f"x{a},x{b}\n" for a, b in CYCLE))
    return table, graph


def test_the_command_prints_the_deviance(cli, embedded, files):
    expected = embedded.gamma(*files).result()
    output = cli("gamma", *files, "--chords", "x1,x3").stdout
    assert f"Deviance {expected.deviance:.2f}" in output
    assert all(words in output for words in ("on 7 degrees of freedom", "x1=1,x3=1", "constrained estimate"))
    fields = json.loads(cli("gamma", files[0], "--graph", files[1], "--json").stdout)
    assert (fields["deviance"], fields["degrees_of_freedom"]) == (expected.deviance, 7)
    assert (fields["labels"], len(fields["blocks"])) == (expected.labels, len(expected.blocks))


@pytest.mark.parametrize("choice", [("--set", "x1,x3"), ("--node", "x2")])
def test_the_command_saves_the_chosen_statistics(cli, files, tmp_path, choice):
    assert cli("gamma", *files, *choice, "--out", tmp_path / "gamma.csv").exit_code == 0
    with (tmp_path / "gamma.csv").open(encoding="utf-8-sig") as file:
        pairs = {(row["row"], row["column"]) for row in csv.DictReader(file)}
    assert len(pairs) == 23
    assert ("x2=1", "x4=1") not in pairs
