import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.everything.cases import CASES
from benchmarks.everything.contender import peak_megabytes, race
from benchmarks.harness import print_table
from tests.serving import Server

SCALES = (0.1, 1, 10)
PEER_SECONDS = 15
EMBEDDED = {"SEPSET_SERVER": "embedded"}
TWO_THREADS = EMBEDDED | dict.fromkeys(("SEPSET_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "2")


def served(server, task, warm_up):
    """The memory is that of the server's largest process."""
    processes = [psutil.Process(server.process.pid), *server.family()]
    for process in processes:
        with suppress(OSError):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    timing = race("ours.client", task, warm_up=warm_up, environment=server.env)
    timing.megabytes = max(peak_megabytes(process.pid) for process in processes if process.is_running())
    return timing


def fastest_peer(task):
    """Each is stopped once it is slower than an earlier one. One that fails, as for memory, is left out."""
    timings = {}
    for name, contender in task.peers.items():
        limit = min((timing.seconds for timing in timings.values()), default=PEER_SECONDS)
        with suppress(ChildProcessError):
            timings[name] = race(contender, task, limit=limit)
    if not timings:
        return None
    best = min(timings, key=lambda name: timings[name].seconds)
    return " and ".join(timings) if timings[best].stopped else best, timings[best]


def rounded(value, digits=2):
    return "" if value is None else f"{float(f'{value:.{digits}g}'):,.10g}"


def compared(task, ours, peer):
    if not peer:
        return {
            "peer": " and ".join(task.peers),
            "peer s": "failed" * bool(task.peers),
            "peer MB": "",
            "ratio": "",
        }
    name, theirs = peer
    over = "> " * theirs.stopped
    return {
        "peer": name,
        "peer s": over + rounded(theirs.seconds),
        "peer MB": rounded(theirs.megabytes),
        "ratio": over + rounded(theirs.seconds / ours.seconds),
    }


def checked(task, *timings):
    if not task.figure:
        return ""
    figures = [f"{timing.figure:.4g}" for timing in timings if timing and timing.figure is not None]
    return f"{task.figure.__name__.replace('_', ' ')} {' / '.join(figures)}"


def large_job(task, warm_up, embedded):
    engine = race("ours.mathematics", task, warm_up=warm_up, environment=EMBEDDED)
    two = race("ours.client", task, warm_up=warm_up, environment=TWO_THREADS)
    return {
        "maths": f"{engine.figure:.0%}",
        "two threads": f"{embedded.seconds / two.seconds:.2f}",
    }


def measure(name, server, folder):
    tasks = [CASES[name](Path(folder, str(scale)), scale) for scale in SCALES]
    for task in tasks:
        embedded = race("ours.client", task, warm_up=tasks[0], environment=EMBEDDED)
        service = served(server, task, tasks[0])
        command = race("ours.command", task, environment=EMBEDDED)
        interfaces, peer = {"embedded": embedded, "service": service, "command": command}, fastest_peer(task)
        row = {"case": name if task is tasks[0] else "", "size": task.size}
        row |= {f"{interface} s": rounded(timing.seconds) for interface, timing in interfaces.items()}
        row["MB"] = " / ".join(rounded(timing.megabytes) for timing in interfaces.values())
        row |= compared(task, embedded, peer)
        row |= {"check": checked(task, embedded, peer and peer[1]), "maths": "", "two threads": ""}
        if task is tasks[-1]:
            row |= large_job(task, tasks[0], embedded)
        print(*row.values(), sep=" | ", file=sys.stderr)
        yield row


def main(words):
    rows = []
    for name in CASES:
        if not words or any(word in name for word in words):
            # A server for each case, so that its memory is that case's alone.
            with TemporaryDirectory() as folder, Server(Path(folder, "data"), "--workers", "1") as server:
                for scale in SCALES:
                    Path(folder, str(scale)).mkdir()
                rows += measure(name, server, folder)
    print_table("Small, usual and ten times larger", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
