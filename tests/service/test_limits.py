import gzip
import io

import numpy as np
import pytest

import sepset
from tests.service.inputs import chain, held_job
from tests.serving import Server, wait_until

LIMITS = {
    "upload": "2M",
    "columns": 2000,
    "storage": "3M",
    "queued-jobs": 3,
    "running-jobs": 2,
    "requests": 50,
}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    options = [f"--max-{name}={value}" for name, value in LIMITS.items()]
    with Server(tmp_path_factory.mktemp("strict"), "--workers", "1", *options) as server:
        yield server


@pytest.fixture
def user(strict, request):
    with strict.add_user(request.node.name[5:60]) as lab:
        yield lab


def test_upload_size_before_and_after_decompression(user):
    content = b"a,b\n" + b"0,1\n1,0\n" * 300_000
    with pytest.raises(sepset.LimitError, match="2,097,152 bytes"):
        user.upload(io.BytesIO(content))
    assert list(user.datasets()) == []
    with pytest.raises(sepset.LimitError, match="2 MiB"):
        user.describe(user.upload(io.BytesIO(gzip.compress(content)), "t.csv.gz")).result()


def test_columns(user):
    with pytest.raises(sepset.LimitError, match="2,000"):
        user.describe(chain(5, 2001)).result()


def test_storage_counts_uploads_and_results(user):
    first = user.upload(io.BytesIO(bytes(1_900_000)))
    with pytest.raises(sepset.LimitError, match="storage"):
        user.upload(io.BytesIO(bytes(1_900_001)))
    user.delete(first)
    user.upload(io.BytesIO(bytes(1_900_001)))
    samples = np.random.default_rng(0).normal(size=(200, 90))
    with pytest.raises(sepset.LimitError, match="storage"):
        user.estimate(
            {f"{i}{'x' * 240}": column for i, column in enumerate(samples.T)}, "glasso", 0.001
        ).result()


def test_request_rate_is_each_users_own(strict, user):
    with pytest.raises(sepset.LimitError, match="50 calls a second"):  # noqa: PT012
        for _ in range(5000):
            user.status()
    with strict.connect() as other:
        assert other.status().limits["requests"] == 50


def test_a_full_queue_refuses_its_owner_and_delays_no_quick_job(strict, user):
    jobs = [held_job(strict, user) for _ in range(3)]
    with pytest.raises(sepset.LimitError, match="3 jobs"):
        held_job(strict, user)
    with strict.connect() as other:
        assert other.describe(chain()).result().rows == 500
        assert other.status().running_tasks <= 2
    assert [job.cancel().state for job in jobs] == ["cancelled"] * 3


def test_a_job_over_its_time_or_memory_fails_alone(tmp_path):
    limits = ("--max-job-seconds", "8", "--max-job-memory", "400M")
    with Server(tmp_path, "--workers", "2", *limits) as server, server.connect() as lab:
        slow = held_job(server, lab)
        with pytest.raises(sepset.LimitError, match="400 MiB"):
            lab.estimate(np.random.default_rng(0).normal(size=(20, 9000)), "glasso", 0.001).result()
        with pytest.raises(sepset.LimitError, match="8 seconds"):
            slow.result()
        assert lab.describe(chain()).result().rows == 500


def test_a_retention_period_deletes_old_records_and_spares_waiting_jobs(tmp_path):
    with (
        Server(tmp_path, "--workers", "0", "--retention-days", 1 / 86_400) as server,
        server.connect() as lab,
    ):
        job = lab.describe(chain())
        wait_until(lambda: not list(lab.datasets()))
        assert job.status().state == "queued"
