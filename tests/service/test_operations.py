"""Starting, stopping, watching and backing up a server."""

import http.client
import io
import json
import signal
import subprocess
import tarfile

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import sepset
from tests.service.inputs import VOTES, chain, chain_pairs, held_job, pairs
from tests.serving import Daemon, Server, free_port, run, wait_until


def test_ctrl_c_hands_a_job_back_and_sigterm_lets_it_finish_and_neither_leaves_a_process(tmp_path, cli):
    data = tmp_path / "a folder with spaces"
    with Server(data, "--workers", "1") as server, server.connect() as lab:
        job = held_job(server, lab)
        wait_until(lambda: server.events("task started"))
        assert len(server.family()) >= 4
        assert server.stop(signal.SIGINT) == 0
        assert server.family() == []
        with Server(data, "--workers", "1", "--drain-seconds", "60", port=server.port) as again:
            wait_until(lambda: again.events("task started", job=job.id, attempt=2))
            wait_until(lambda: cli("health", again.address).exit_code == 0)
            again.family()
            again.process.send_signal(signal.SIGTERM)
            wait_until(lambda: cli("health", again.address).exit_code)
            job.release()
            assert again.process.wait(90) == 0
            assert again.family() == []
        with Server(data, "--workers", "0", port=server.port):
            assert job.status().state == "succeeded"


def test_serve_says_what_stands_in_its_way(server, tmp_path, cli):
    without_redis = run("serve", "--data", tmp_path, env={"PATH": str(tmp_path)})
    assert (without_redis.returncode, "install redis" in without_redis.stderr) == (5, True)
    assert "Another `sepset serve`" in run("serve", "--data", server.data, "--listen", "127.0.0.1:0").stderr
    taken = run("serve", "--data", tmp_path, "--listen", server.address, "--workers", "0")
    assert (taken.returncode, f"Cannot listen on {server.address}" in taken.stderr) == (5, True)
    assert "No server keeps its blobs" in cli("worker", "--data", tmp_path / "other").stderr


def test_health_status_and_metrics_follow_the_workers(tmp_path, cli):
    port = free_port()

    def metrics():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode().splitlines()

    with (
        Server(tmp_path, "--workers", "0", "--metrics", f"127.0.0.1:{port}") as server,
        server.connect() as lab,
        grpc.insecure_channel(server.address) as channel,
    ):

        def healthy(service):
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            return reply.status == reply.SERVING

        job = lab.describe(chain())
        assert (healthy(""), healthy("redis"), lab.status().waiting_tasks) == (False, True, 1)
        assert cli("health", server.address).exit_code == 5
        assert "sepset_waiting_tasks 1.0" in metrics()
        with Daemon("worker", "--data", tmp_path, "--workers", "1"):
            job.result()
            wait_until(lambda: healthy(""))
            assert cli("health", server.address).exit_code == 0
            assert [worker.slots for worker in lab.status().workers] == [1]
        assert 'sepset_jobs_ended_total{state="succeeded"} 1.0' in metrics()
        assert 'sepset_calls_total{method="SubmitJob",status="OK"} 1.0' in metrics()
        assert server.events("job submitted", job=job.id, user="admin")


def test_a_rotated_administrator_token_stays_rotated_until_reset(tmp_path):
    with Server(tmp_path, "--workers", "0") as server, server.connect() as lab:
        rotated = lab.users.rotate()
    with (
        Server(tmp_path, "--workers", "0") as server,
        server.connect() as old,
        server.connect(rotated) as new,
    ):
        assert new.status().user == "admin"
        with pytest.raises(sepset.AuthenticationError):
            old.status()
    with Server(tmp_path, "--workers", "0", "--reset-admin") as server, server.connect() as lab:
        assert lab.status().user == "admin"


def test_two_front_ends_and_a_worker_share_redis_and_an_object_store(tmp_path, s3):
    blobs = ("--blobs", f"{s3.url}/shared-lab")
    redis = ("--redis", f"unix://{tmp_path}/a/redis.sock")
    with (
        Server(tmp_path / "a", *blobs, "--workers", "0", env=s3.env) as first,
        Server(tmp_path / "b", *blobs, *redis, "--workers", "0", env=s3.env, token=first.token) as second,
        Daemon("worker", *blobs, *redis, "--workers", "1", env=s3.env),
        first.connect() as here,
        second.connect() as there,
    ):
        job = here.estimate(chain(), bootstrap=10)
        assert pairs(there.job(job.id).result()) == chain_pairs()
        large = there.upload(io.BytesIO(content := bytes(range(256)) * 80_000))
        assert b"".join(here.transport.download(large.id)) == content
        assert not list(tmp_path.glob("*/blobs"))


def test_a_backup_of_a_running_server_restores_whole(tmp_path, cli):
    backup = tmp_path / "lab.tar"
    with Server(tmp_path / "old", "--workers", "0") as server, server.connect() as lab:
        token = lab.users.add("reader")
        lab.share(lab.upload(VOTES, name="votes"), "reader")
        waiting = lab.describe("votes")
        assert cli("backup", backup, "--data", server.data).exit_code == 0
        assert cli("restore", backup, "--data", server.data).exit_code == 8
    assert backup.stat().st_mode & 0o777 == 0o600

    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:12_000])
    assert "not a whole" in cli("restore", tmp_path / "cut.tar", "--data", tmp_path / "new").stderr
    assert cli("restore", backup, "--data", tmp_path / "new").exit_code == 0
    with Server(tmp_path / "new", "--workers", "1") as server, server.connect() as lab:
        assert lab.job(waiting.id).result().rows == 435
        with server.connect(token) as reader:
            assert reader.describe("admin/votes").result().rows == 435


def test_data_of_a_newer_format_are_refused_untouched(tmp_path, cli):
    with Server(tmp_path, "--workers", "0") as server, server.connect() as lab:
        run_redis = ["redis-cli", "-s", "redis.sock"]
        subprocess.run([*run_redis, "hset", "sepset:deployment", "format", "99"], cwd=tmp_path, check=True)
        before = subprocess.check_output([*run_redis, "dbsize"], cwd=tmp_path)
        with pytest.raises(sepset.SepsetError, match="format 99"):
            lab.upload(chain())
        assert subprocess.check_output([*run_redis, "dbsize"], cwd=tmp_path) == before
    assert "format 99" in run("serve", "--data", tmp_path, "--listen", "127.0.0.1:0").stderr

    (tmp_path / "ledger.json").write_text(json.dumps({"format": 99}))
    with tarfile.open(tmp_path / "newer.tar", "w") as archive:
        archive.add(tmp_path / "ledger.json", "ledger.json")
    assert "format 99" in cli("restore", tmp_path / "newer.tar", "--data", tmp_path / "new").stderr
    assert not (tmp_path / "new" / "blobs").exists()
