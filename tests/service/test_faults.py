"""Real processes are killed and frozen in the middle of jobs, with the real 10 s lease."""

import io
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import psutil
import pytest

import sepset
from sepset.v1.jobs_pb2 import Job, Progress
from tests.service.inputs import chain, chain_pairs, pairs, slow_job
from tests.serving import Daemon, Server, wait_until


def attempt(daemon, job, number):
    return wait_until(lambda: daemon.events("task started", job=job.id, attempt=number))[0]


def seconds_since(moment, event):
    return datetime.fromisoformat(event["timestamp"]).timestamp() - moment


@pytest.fixture
def watch():
    """Follows a job from now on. Its check: the watcher got each event once, and the job ended once, well."""
    pool = ThreadPoolExecutor()

    def follow(lab, job):
        watched = pool.submit(list, lab.transport.events(job.id))

        def check():
            events = watched.result(120)
            assert events == list(lab.transport.events(job.id))
            assert [event.state for event in events if isinstance(event, Job)] == [Job.STATE_SUCCEEDED]
            assert isinstance(events[0], Progress)
            # A 12 × 12 grid has treewidth 12.
            assert job.result().width >= 12

        return check

    yield follow
    pool.shutdown(wait=False)


def test_a_job_that_kills_its_process_fails_after_three_attempts_and_harms_no_other(tmp_path):
    with Server(tmp_path, "--workers", "2") as server, server.connect() as lab:
        job, killed = slow_job(lab, 200), None
        for number in (1, 2, 3):
            started = attempt(server, job, number)
            assert killed is None or seconds_since(killed, started) < 30
            os.kill(started["process"], signal.SIGKILL)
            killed = time.time()
            assert pairs(lab.estimate(chain()).result()) == chain_pairs()
        with pytest.raises(sepset.InternalError, match="3 times"):
            job.result()


def test_a_killed_worker_and_then_a_frozen_one(tmp_path, watch):
    with Server(tmp_path, "--workers", "1") as server, server.connect() as lab:
        job = slow_job(lab, 2)
        check = watch(lab, job)
        worker = psutil.Process(attempt(server, job, 1)["process"]).parent()
        server.family()
        os.killpg(worker.pid, signal.SIGKILL)
        killed = time.time()

        second = attempt(server, job, 2)
        os.kill(second["process"], signal.SIGSTOP)
        assert seconds_since(killed, second) < 30
        attempt(server, job, 3)
        os.kill(second["process"], signal.SIGCONT)
        check()
        assert [
            event["attempt"] for event in wait_until(lambda: server.events("task finished", job=job.id))
        ] == [3]


def test_a_killed_front_end_and_then_a_killed_redis(tmp_path, watch):
    with Server(tmp_path, "--workers", "1") as first, first.connect() as lab:
        job = slow_job(lab, 2)
        check = watch(lab, job)
        attempt(first, job, 1)
        first.stop(signal.SIGKILL)
        with Server(tmp_path, "--workers", "1", port=first.port) as second:
            check()
            wait_until(lambda: not first.family())

            job, queued = slow_job(lab, 2), lab.estimate(chain(), bootstrap=10)
            check = watch(lab, job)
            attempt(second, job, 1)
            next(process for process in second.family() if "redis" in process.name()).kill()
            check()
            assert pairs(queued.result()) == chain_pairs()


def test_a_lost_worker_costs_only_its_part_of_a_bootstrap(tmp_path, embedded):
    table = chain(2000, 20)
    with Server(tmp_path, "--workers", "0") as server, server.connect() as lab:
        job = lab.estimate(table, bootstrap=250)
        with Daemon("worker", "--data", tmp_path, "--workers", "1") as lost:
            os.kill(wait_until(lambda: lost.events("task started", part=5))[0]["process"], signal.SIGKILL)
            assert job.result().edges == embedded.estimate(table, bootstrap=250).result().edges
            assert len(lost.events("task started")) <= 1 + 50 + 1 + 1


def test_cancel_frees_the_slot_even_from_a_process_that_is_stuck(tmp_path):
    with Server(tmp_path, "--workers", "1") as server, server.connect() as lab:
        # Opening a pipe that nobody writes to never returns, as on a dead network disk.
        dataset = lab.upload(chain())
        blob = tmp_path / "blobs" / dataset.id
        blob.unlink()
        os.mkfifo(blob)
        job = lab.describe(dataset)
        stuck = attempt(server, job, 1)["process"]
        job.cancel()
        cancelled = time.time()
        ended = wait_until(lambda: server.events("ending a task's process", process=stuck))[0]
        assert seconds_since(cancelled, ended) < 5
        assert lab.describe(chain(seed=1)).result().rows == 500


def test_lost_wakeups_are_replaced(tmp_path):
    with Server(tmp_path, "--workers", "0") as server, server.connect() as lab:
        job = lab.describe(chain())
        delete = ["redis-cli", "-s", "redis.sock", "del", "sepset:wakeups"]
        wait_until(lambda: subprocess.check_output(delete, cwd=tmp_path).strip() == b"1")
        with Daemon("worker", "--data", tmp_path, "--workers", "1"):
            assert job.result().rows == 500


def test_an_upload_cut_by_a_restart_starts_again_by_itself(tmp_path):
    class Interrupted(io.BytesIO):
        def read(self, size):
            if self.tell() == 2 << 20 and not restarted:
                first.stop(signal.SIGKILL)
                restarted.append(Server(tmp_path, "--workers", "0", port=first.port))
            return super().read(size)

    restarted, content = [], os.urandom(5 << 20)
    with Server(tmp_path, "--workers", "0") as first, first.connect() as lab:
        lab.status()
        dataset = lab.transport.upload("big", Interrupted(content))
        with restarted[0]:
            assert [stored.id for stored in lab.datasets()] == [dataset.id]
            assert b"".join(lab.transport.download(dataset.id)) == content


def test_a_full_disk_refuses_clearly_and_loses_nothing(tmp_path):
    blobs = tmp_path / "blobs"
    blobs.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "none", blobs], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        with Server(tmp_path, "--workers", "1") as server, server.connect() as lab:
            dataset = lab.upload(chain())
            with pytest.raises(sepset.LimitError, match="disk is full"):
                lab.upload(io.BytesIO(bytes(3 << 20)))
            wait_until(lambda: len(list(blobs.iterdir())) == 2)
            with pytest.raises(OSError, match="No space"):
                (blobs / "filler").write_bytes(bytes(2 << 20))
            with pytest.raises(sepset.LimitError, match="disk is full"):
                lab.describe(dataset).result()
            (blobs / "filler").unlink()
            assert lab.describe(dataset).result().rows == 500
    finally:
        subprocess.run(["umount", "--lazy", blobs], check=True)
