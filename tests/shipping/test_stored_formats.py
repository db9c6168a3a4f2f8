"""What a release stored must open, whole, in every later one. The files in format_1/ never change.

They are a backup of a server with a job of every kind, and the results that it gave at the time.
"""

import json
from pathlib import Path

import pytest

import sepset
from tests.serving import Server

STORED = Path(__file__).with_name("format_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def assert_holds(found, expected):
    """A later release may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-12) if isinstance(expected, float) else expected)


def test_format_1_opens_whole(tmp_path, cli):
    assert cli("restore", STORED / "backup.tar.gz", "--data", tmp_path).exit_code == 0
    with Server(tmp_path, "--workers", "1") as server, server.connect() as lab:
        for name, result in EXPECTED["results"].items():
            assert_holds(lab.job(name).result().to_dict(), result)
        for name, answer in EXPECTED["answers"].items():
            assert_holds(lab.infer(lab.job(name).status().dataset_id, {"0": 1}).result().to_dict(), answer)
        with pytest.raises(sepset.InvalidInputError, match="penalty"):
            lab.job("failed").result()
        assert lab.job("waiting").result().rows == 200
        assert lab.describe("chain", key="once").id == lab.job("waiting").id
        with server.connect(EXPECTED["reader_token"]) as reader:
            assert [dataset.name for dataset in reader.datasets()] == ["model", "chain"]
