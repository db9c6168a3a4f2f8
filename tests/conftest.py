import os

import pytest
from click.testing import CliRunner
from hypothesis import settings

import sepset
from sepset.cli import main
from tests.serving import Server

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Tests must never reach a server that the developer happens to use.
for name in [name for name in os.environ if name.startswith("SEPSET_") and name != "SEPSET_CACHE"]:
    del os.environ[name]
os.environ["SEPSET_SERVER"] = "embedded"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--workers", "2") as running:
        yield running


@pytest.fixture(scope="session")
def embedded():
    with sepset.connect("embedded") as client:
        yield client


@pytest.fixture(scope="session")
def remote(server):
    with server.connect() as client:
        yield client


@pytest.fixture(params=["embedded", "remote"])
def lab(request):
    """Runs a test once on each transport."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def cli():
    """Runs the command in this process. An exception that a user would see as a traceback fails the test."""

    def run(*arguments, **options):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)

    return run
