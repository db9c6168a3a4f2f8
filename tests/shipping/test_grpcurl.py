import os
import re
import shutil
import subprocess

import pytest

from tests.reference_data import ROOT
from tests.service.inputs import VOTES


@pytest.mark.skipif(not (shutil.which("grpcurl") and shutil.which("jq")), reason="needs grpcurl and jq")
def test_the_documented_script_reads_the_edges_through_reflection(server, remote):
    script = re.search(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / "api.md").read_text())[1]
    output = subprocess.check_output(
        ["bash", "-ec", script], cwd=ROOT, env=os.environ | server.env, text=True
    )
    printed = [(a, b, float(weight)) for a, b, weight in map(str.split, output.splitlines())]
    assert printed == [(edge.a, edge.b, edge.weight) for edge in remote.estimate(VOTES).result().edges]
