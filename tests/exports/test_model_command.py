"""`sepset export` converts a model."""

import numpy as np
import pytest

import sepset


@pytest.fixture
def source(tmp_path):
    states = {"rain": ["no", "yes"], "wet": ["no", "yes"]}
    tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.25, 0.75]]}
    sepset.Model.bayesian_network(states, tables, {"wet": ["rain"]}).save(tmp_path / "lawn.bif")
    return tmp_path / "lawn.bif"


@pytest.mark.parametrize("name", ["lawn.xmlbif", "lawn.sepset", "lawn.bif.gz"])
def test_a_file_is_converted(cli, source, name):
    assert cli("export", source, source.with_name(name), "--server", "embedded").exit_code == 0
    written = sepset.Model.load(source.with_name(name))
    np.testing.assert_allclose(written.table("wet").values, [[0.9, 0.1], [0.25, 0.75]])


def test_a_stored_model_is_converted(cli, server, remote, source):
    out = source.with_suffix(".uai")
    assert cli("export", remote.upload(source).id, out, env=server.env).exit_code == 0
    assert out.read_text().split()[:4] == ["MARKOV", "2", "2", "2"]


@pytest.mark.parametrize(("name", "cause"), [("lawn.bif", "would destroy it"), ("lawn.docx", ".docx")])
def test_a_wrong_destination_is_refused(cli, source, name, cause):
    before = source.read_bytes()
    outcome = cli("export", source, source.with_name(name), "--server", "embedded")
    assert outcome.exit_code == 2
    assert cause in outcome.output
    assert [path.read_bytes() for path in source.parent.iterdir()] == [before]
