"""What a release stored must open, whole, in every later one. The files in format_1/ never change.

They are a backup of a server with a job of every kind, and the results that it gave at the time.
"""

import json
from pathlib import Path

import pytest

import sepset
from tests.serving import Server
from tests.shipping.comparing import assert_holds

STORED = Path(__file__).with_name("format_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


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
