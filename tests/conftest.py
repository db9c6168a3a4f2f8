import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from click.testing import CliRunner
from hypothesis import settings

import sepset
from sepset.cli import main
from tests.serving import Server, free_port, wait_for_port

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Tests must never reach a server that the developer happens to use.
for name in [name for name in os.environ if name.startswith("SEPSET_") and name != "SEPSET_CACHE"]:
    del os.environ[name]
os.environ["SEPSET_SERVER"] = "embedded"
os.environ["SEPSET_CONFIG"] = str(Path(__file__).with_name("no-such-folder"))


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


@pytest.fixture(scope="session")
def s3():
    """An S3 server on loopback: the `url` of a bucket, and the `env` that leads there and nowhere else."""
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port)
            build_opener(ProxyHandler({})).open(Request(f"{endpoint}/bucket", method="PUT")).close()
            yield SimpleNamespace(
                url="s3://bucket",
                env={
                    "AWS_ENDPOINT_URL": endpoint,
                    "AWS_ENDPOINT_URL_S3": endpoint,
                    "AWS_ACCESS_KEY_ID": "test",
                    "AWS_SECRET_ACCESS_KEY": "test",
                    "AWS_DEFAULT_REGION": "us-east-1",
                    "AWS_EC2_METADATA_DISABLED": "true",
                    "AWS_CONFIG_FILE": os.devnull,
                    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                    "NO_PROXY": "127.0.0.1",
                },
            )
        finally:
            process.kill()


def pytest_make_parametrize_id(val, argname):
    """Files hold time stamps, and every test process must arrive at the same ids."""
    return argname if isinstance(val, bytes) else None
