"""sepset as a contender. The client goes to SEPSET_SERVER."""

import os
import subprocess
import sys
import threading
import time
from traceback import walk_stack

import sepset
from tests.serving import SEPSET


def _run(lab, task):
    if task.kind == "export":
        return sepset.Model.load(task.arguments[0], lab).save(task.arguments[1], lab)
    result = getattr(lab, task.kind)(*task.arguments, **task.options).result()
    if task.kind != "fit":
        result.to_arrow()  # results unpack lazily
    return result


def client(task, clock):
    with sepset.connect() as lab:
        with clock():
            result = _run(lab, task)
        for record in [*lab.jobs(), *lab.datasets()]:  # or the next run would upload nothing
            lab.delete(record)
    return task.figure and task.figure(task, result)


def command(task, clock):
    flags = []
    for name, value in task.options.items():
        pairs = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else [value]
        flags += [f"--{name}={pair}" for pair in pairs]
    if task.kind != "export":
        flags += ["--out", task.folder / ("out.sepset" if task.kind == "fit" else "out.parquet")]
    with clock():
        subprocess.run(
            [SEPSET, task.kind, *map(str, task.arguments), *flags], check=True, capture_output=True
        )


def mathematics(task, clock):
    """Its figure is the share of the time that some thread spends under the engine's code, by sampling."""
    spent, done = 0.0, threading.Event()

    def sample():
        nonlocal spent
        last = time.perf_counter()
        while not done.wait(0.002):
            frames = [frame for top in sys._current_frames().values() for frame, _ in walk_stack(top)]
            now = time.perf_counter()
            if any(f"{os.sep}sepset_engine{os.sep}" in frame.f_code.co_filename for frame in frames):
                spent += now - last
            last = now

    sampler = threading.Thread(target=sample)
    with sepset.connect() as lab, clock():
        start = time.perf_counter()
        sampler.start()
        _run(lab, task)
        done.set()
    sampler.join()
    return spent / (time.perf_counter() - start)
