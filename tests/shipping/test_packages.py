"""The two wheels, installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reference_data import ROOT
from tests.service.inputs import VOTES
from tests.shipping.comparing import assert_holds

UV = Path(sys.executable).with_name("uv")


def install(project, folder):
    if not UV.exists():
        pytest.skip("uv, which `make test` installs, is not in this environment")
    subprocess.run(
        [UV, "build", "-q", "--wheel", "--python", sys.executable, "-o", folder, project], check=True
    )
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    pinned = ["--python", folder / "venv", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([UV, "pip", "install", "-q", *pinned, *folder.glob("*.whl")], check=True)
    shutil.copy(VOTES, folder / "votes.csv")

    def run(program, *arguments, **env):
        command = [folder / "venv" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)

    return run


def test_the_full_wheel_compiles_once_and_runs_the_main_job(tmp_path, embedded):
    run = install(ROOT, tmp_path)
    cache = str(tmp_path / "cache")
    first, second = (run("sepset", "estimate", "votes.csv", "--json", SEPSET_CACHE=cache) for _ in range(2))
    assert ("compiling" in first.stderr, second.stderr) == (True, "")
    assert_holds(json.loads(second.stdout), embedded.estimate(VOTES).result().to_dict())
    assert (
        run("python", "-c", "from sepset_store.script import Script; Script('redis://127.0.0.1')").stderr
        == ""
    )


def test_the_client_alone_runs_it_on_a_server(tmp_path, server, remote):
    run = install(ROOT / "client", tmp_path)
    for heavy in ("numba", "scipy", "celery", "redis", "sepset_engine"):
        assert "ModuleNotFoundError" in run("python", "-c", f"import {heavy}").stderr
    outcome = run("sepset", "estimate", "votes.csv", "--json", "--out", "report.html", **server.env)
    assert json.loads(outcome.stdout) == remote.estimate(VOTES).result().to_dict()
    assert "physician_fee_freeze" in (tmp_path / "report.html").read_text()
    assert "Only the client is installed" in run("sepset", "estimate", "votes.csv").stderr
    assert run("python", "-c", "from sepset import *").stderr == ""
