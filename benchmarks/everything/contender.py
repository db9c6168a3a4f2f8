"""Times one program on one task, in a process of its own.

A contender is a function of the task and a clock. It does its timed work inside `with clock()`, and returns
its figure, if it has one.
"""

import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from select import select

import psutil

MOST_RUNS, REPEATING_SECONDS = 3, 3.5


@dataclass
class Timing:
    """If it was stopped, `seconds` is the limit."""

    seconds: float
    megabytes: float | None = None
    figure: float | None = None
    stopped: bool = False


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def race(contender, task, *, warm_up=None, limit=None, environment=None):
    """The least time of a few runs. The task `warm_up` is run first, untimed."""
    job = task.folder / "contender.pickle"
    job.write_bytes(pickle.dumps((contender, task, warm_up)))
    reports, writing = os.pipe()
    command = [sys.executable, "-m", __name__, job, str(writing)]
    with (
        subprocess.Popen(
            command, env=os.environ | (environment or {}), pass_fds=[writing], process_group=0
        ) as child,
        os.fdopen(reports, "rb", buffering=0) as lines,
    ):
        os.close(writing)
        lines.readline()
        if not select([lines], [], [], limit)[0]:
            os.killpg(child.pid, signal.SIGKILL)
            return Timing(limit, stopped=True)
        last = lines.read().splitlines()[-1:]
    if child.returncode:
        raise ChildProcessError(f"{contender} failed on {task.size}")
    return Timing(**json.loads(last[0]))


def _compete(job, reports):
    name, task, warm_up = pickle.loads(Path(job).read_bytes())
    module, function = name.split(".")
    contender = getattr(import_module(f"{__package__}.{module}"), function)
    runs = []

    @contextmanager
    def clock():
        print("started", file=reports, flush=True)
        start = time.perf_counter()
        yield
        runs.append((time.perf_counter() - start, _largest_process()))
        print("ended", file=reports, flush=True)

    if warm_up:
        contender(warm_up, nullcontext)
    start = time.perf_counter()
    figure = contender(task, clock)
    while len(runs) < MOST_RUNS and time.perf_counter() - start < REPEATING_SECONDS:
        contender(task, clock)
    print(json.dumps(vars(Timing(min(runs)[0], runs[0][1], figure and float(figure)))), file=reports)


def _largest_process():
    living = [peak_megabytes(process.pid) for process in (psutil.Process(), *psutil.Process().children())]
    return max(*living, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)


if __name__ == "__main__":
    with os.fdopen(int(sys.argv[2]), "w") as pipe:
        _compete(sys.argv[1], pipe)
