"""Many users, many jobs and random kills, on loopback. Usage: python -m benchmarks.soak [JOBS]

It fails if a job is lost or doubled, if a watcher misses or repeats a part, or if memory grows.
"""

import random
import secrets
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import print_table
from sepset.v1.jobs_pb2 import Job, ResultPart
from tests.service.inputs import chain
from tests.serving import Daemon, Server, wait_until

USERS = 50
WATCHERS = 500
DEADLINE_SECONDS = 900


def work(lab, count):
    ids = []
    for _ in range(count):
        rows = 10 + secrets.randbelow(5)
        job = lab.describe(chain(rows))
        events = list(lab.transport.events(job.id))
        parts = [event.describe for event in events if isinstance(event, ResultPart)]
        assert [event.state for event in events if isinstance(event, Job)] == [Job.STATE_SUCCEEDED], events
        assert [part.summary.rows for part in parts] == [0, rows, 0]
        ids.append(job.id)
    assert [job.id for job in lab.jobs()] == ids[::-1]
    return len(ids)


def soak(folder, jobs):
    dice, kills, memory = random.Random(0), [], []
    with ExitStack() as stack, ThreadPoolExecutor(USERS) as pool:
        server = stack.enter_context(Server(folder, "--workers", "2"))
        labs = [stack.enter_context(server.add_user(f"user{number}")) for number in range(USERS)]
        started, running = time.monotonic(), [pool.submit(work, lab, jobs // USERS) for lab in labs]
        while not all(user.done() for user in running):
            assert time.monotonic() - started < DEADLINE_SECONDS
            time.sleep(dice.uniform(3, 6))
            family = server.family()
            with suppress(psutil.NoSuchProcess):
                memory.append(max(p.memory_info().rss for p in [psutil.Process(server.process.pid), *family]))
            victim = dice.choice([None, *sorted(family, key=lambda process: process.pid)])
            if victim:
                with suppress(psutil.NoSuchProcess):
                    kills.append(victim.name())
                    victim.kill()
            else:
                kills.append("front end")
                server.stop(signal.SIGKILL)
                server = stack.enter_context(Server(folder, "--workers", "2", port=server.port))
        done = sum(user.result() for user in running)
    half = len(memory) // 2
    early, late = max(memory[: half + 1]) / 1e6, max(memory[half:]) / 1e6
    assert late < 1.2 * early, memory
    return {
        "jobs": done,
        "seconds": time.monotonic() - started,
        "kills": len(kills),
        "of Redis": sum("redis" in name for name in kills),
        "of the front end": kills.count("front end"),
        "largest process MB, first half": early,
        "second half": late,
    }


def crowd(folder):
    with ExitStack() as stack, ThreadPoolExecutor(WATCHERS) as pool:
        server = stack.enter_context(Server(folder, "--workers", "0"))
        labs = [stack.enter_context(server.connect()) for _ in range(WATCHERS)]
        watching = [pool.submit(lab.describe(chain(10)).result) for lab in labs]
        front_end = psutil.Process(server.process.pid)
        wait_until(lambda: len(front_end.net_connections("tcp")) > WATCHERS)
        with Daemon("worker", "--data", folder):
            served = sum(watcher.result(DEADLINE_SECONDS).rows == 10 for watcher in watching)
        return {"watchers served": served, "front end MB": front_end.memory_info().rss / 1e6}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table("Soak", [soak(Path(scratch, "a"), int(sys.argv[1]) if sys.argv[1:] else 5000)])
        print_table("Watchers", [crowd(Path(scratch, "b"))])
