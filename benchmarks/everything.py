"""Every job kind through every interface, at three sizes: python -m benchmarks.everything [CASE ...]

Each timing starts from files and ends with the whole result in hand. The embedded client and the command
run in a new process each, whose peak memory is recorded; the service's is the peak of its largest process.
"""

import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

import sepset
from benchmarks.harness import DATA, print_table, timed
from tests.serving import SEPSET, Server

SIZES = {"small": 0.1, "usual": 1, "10×": 10}
RANDOM = np.random.default_rng(int(os.environ.get("SEED", 7411)))


@dataclass
class Call:
    kind: str
    arguments: list
    options: dict = field(default_factory=dict)

    def run(self, lab):
        return getattr(lab, self.kind)(*self.arguments, **self.options).result()

    def command(self, out):
        flags = []
        for name, value in self.options.items():
            pairs = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else [value]
            flags += [f"--{name.replace('_', '-')}={pair}" for pair in pairs]
        return [SEPSET, self.kind, *map(str, self.arguments), *flags, "--out", str(out)]


def write_table(folder, values, missing=0.0, letters=False):
    def column(cells):
        cells = np.char.add("s", cells.astype(str)) if letters else cells
        return pa.array(cells, mask=RANDOM.random(len(cells)) < missing)

    csv.write_csv(pa.table({f"x{i}": column(cells) for i, cells in enumerate(values)}), folder / "table.csv")
    return str(folder / "table.csv")


def write_graph(folder, edges, header="source,target"):
    (folder / "graph.csv").write_text("\n".join([header, *(f"x{a},x{b}" for a, b in edges)]) + "\n")
    return str(folder / "graph.csv")


def copying(rows, columns, states=2, parent=lambda child: child - 1):
    """Each column copies its parent's cell in half of the rows."""
    values = RANDOM.integers(states, size=(int(columns), int(rows)), dtype=np.int8)
    for child in range(1, len(values)):
        values[child] = np.where(RANDOM.random(values.shape[1]) < 0.5, values[parent(child)], values[child])
    return values


def gaussian(rows, columns, parents):
    values = RANDOM.normal(size=(int(columns), int(rows)))
    for child in range(1, len(values)):
        chosen = RANDOM.choice(child, min(child, parents), replace=False)
        values[child] += RANDOM.choice([-0.7, 0.7], len(chosen)) @ values[chosen] / np.sqrt(parents)
    return values.round(4)


def band(nodes, width):
    return [(a, b) for b in range(int(nodes)) for a in range(max(0, b - width), b)]


def write_model(folder, edges):
    """Binary and pairwise, as a UAI file."""
    count = max(map(max, edges)) + 1
    lines = ["MARKOV", str(count), "2 " * count, str(len(edges)), *(f"2 {a} {b}" for a, b in edges)]
    lines += ["4 " + " ".join(map(str, row)) for row in RANDOM.uniform(0.5, 2, (len(edges), 4)).round(3)]
    (folder / "model.uai").write_text("\n".join(lines))
    return str(folder / "model.uai")


def network(folder, name):
    (folder / "model.bif").write_bytes(gzip.decompress((DATA / "networks" / f"{name}.bif.gz").read_bytes()))
    return str(folder / "model.bif")


def cases_of(folder, model, rows):
    with sepset.connect("embedded") as lab:
        frame = lab.sample(model, int(rows), seed=1).result().to_pandas()
    frame.mask(RANDOM.random(frame.shape) < 0.7).to_csv(folder / "cases.csv", index=False)
    return Call("infer", [model], {"cases": str(folder / "cases.csv")})


def hidden_chain(folder, kind, rows):
    states = copying(rows, 12, 3)
    table = write_table(folder, np.where(RANDOM.random(states.shape) < 0.8, states, 2 - states), letters=True)
    edges = [*pairwise(range(12, 24)), *((12 + t, t) for t in range(12))]
    graph, hidden = write_graph(folder, edges, "parent,child"), {f"x{12 + t}": 3 for t in range(12)}
    if kind == "rank":
        return Call("rank", [graph], {"hidden": hidden, "table": table})
    return Call("fit", [table, graph], {"hidden": hidden})


def estimate(table, **options):
    return Call("estimate", [table], options)


# Each takes a folder and the size, and is named after what it holds at the usual size.
CASES = {
    "describe 100,000 × 30": lambda f, k: Call("describe", [write_table(f, gaussian(1e5 * k, 30, 1))]),
    "estimate tall 50,000 × 30": lambda f, k: estimate(write_table(f, copying(5e4 * k, 30))),
    "estimate wide 700 × 300": lambda f, k: estimate(write_table(f, copying(700, 300 * k))),
    "estimate dense 3,000 × 70": lambda f, k: estimate(write_table(f, gaussian(3000, 70 * k, 4))),
    "estimate hubs 3,000 × 70": lambda f, k: estimate(
        write_table(f, copying(3000, 70 * k, parent=lambda child: (child - 1) // 25))
    ),
    "estimate 15 states 6,000 × 30": lambda f, k: estimate(
        write_table(f, copying(6000, 30 * k, 15), letters=True)
    ),
    "estimate half missing 3,000 × 70": lambda f, k: estimate(write_table(f, copying(3000, 70 * k), 0.5)),
    "glasso 10,000 edges": lambda f, k: estimate(
        write_table(f, gaussian(2000, 150 * k**0.5, 1)), method="glasso", penalty=0.002
    ),
    "triangulate 10,000 nodes": lambda f, k: Call("triangulate", [write_graph(f, band(1e4 * k, 4))]),
    "separation 10,000 nodes": lambda f, k: Call(
        "separation", [write_graph(f, band(1e4 * k, 4)), "x0", "x900"]
    ),
    "gamma 100,000 blocks": lambda f, k: Call("gamma", [write_model(f, band(1100 * k, 3))]),
    "gamma of samples 5,000 × 50": lambda f, k: Call(
        "gamma", [write_table(f, copying(5000, 50 * k)), write_graph(f, band(50 * k, 2))]
    ),
    "fit 20,000 × 50": lambda f, k: Call(
        "fit", [write_table(f, copying(2e4 * k, 50)), write_graph(f, band(50, 2))]
    ),
    "fit half missing 2,000 × 50": lambda f, k: Call(
        "fit", [write_table(f, copying(2000 * k, 50), 0.5), write_graph(f, band(50, 2))]
    ),
    "fit hidden 30,000 × 12": lambda f, k: hidden_chain(f, "fit", 3e4 * k),
    "rank 30,000 × 12": lambda f, k: hidden_chain(f, "rank", 3e4 * k),
    "infer chain of 20,000": lambda f, k: Call("infer", [write_model(f, band(2e4 * k, 1))]),
    "infer 40 cliques of 17": lambda f, k: Call("infer", [write_model(f, band(16 + 40 * k, 16))]),
    "infer 5,000 cases": lambda f, k: cases_of(f, network(f, "win95pts"), 5000 * k),
    "sample 50,000 rows": lambda f, k: Call("sample", [network(f, "hailfinder"), int(5e4 * k)]),
}


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def embedded(first, call, threads=1):
    """In a process of its own. The first call, which loads the kernels, is not timed."""
    child = [sys.executable, "-m", "benchmarks.everything", "--child", json.dumps([vars(first), vars(call)])]
    budget = dict.fromkeys(("SEPSET_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    return json.loads(subprocess.check_output(child, env=os.environ | budget))


def time_in_child(request):
    first, call = (Call(**fields) for fields in json.loads(request))
    with sepset.connect("embedded") as lab:
        first.run(lab)
    with sepset.connect("embedded") as lab:
        print(json.dumps([timed(lambda: call.run(lab), 1)[0], peak_megabytes("self")]))


def served(server, call):
    processes = [psutil.Process(server.process.pid), *server.family()]
    for process in processes:
        with suppress(OSError):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    with server.connect() as lab:
        seconds, _ = timed(lambda: call.run(lab), 1)
        for record in [*lab.jobs(), *lab.datasets()]:
            lab.delete(record)
    return seconds, max(peak_megabytes(process.pid) for process in processes if process.is_running())


def command(call, folder):
    out = folder / (
        "out.sepset" if call.kind == "fit" else "out.json" if call.kind == "separation" else "out.parquet"
    )
    start = time.perf_counter()
    subprocess.run([*call.command(out), "--server=embedded"], check=True, capture_output=True)
    return time.perf_counter() - start


def measure(name, server, folder):
    calls, row = {}, {"case": name}
    for size, scale in SIZES.items():
        (folder / size).mkdir()
        calls[size] = CASES[name](folder / size, scale)
    for _ in range(2):  # once for each of the worker's processes
        served(server, calls["small"])
    here = [embedded(calls["small"], call) for call in calls.values()]
    there = [served(server, call) for call in calls.values()]
    times = {
        "embedded s": [seconds for seconds, _ in here],
        "service s": [seconds for seconds, _ in there],
        "command s": [command(call, folder) for call in calls.values()],
    }
    row |= {interface: " / ".join(f"{value:.2g}" for value in values) for interface, values in times.items()}
    row["MB at 10×, embedded / service"] = f"{here[-1][1]:.0f} / {there[-1][1]:.0f}"
    row["gain from two threads at 10×"] = f"{here[-1][0] / embedded(calls['small'], calls['10×'], 2)[0]:.2f}"
    print(*row.values(), sep=" | ", file=sys.stderr)
    return row


def main(words):
    names = [name for name in CASES if not words or any(word in name for word in words)]
    with TemporaryDirectory() as scratch, Server(Path(scratch, "data"), "--workers", "1") as server:
        rows = []
        for name in names:
            with TemporaryDirectory() as folder:
                rows.append(measure(name, server, Path(folder)))
    print_table("Small / usual / ten times larger", rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        time_in_child(sys.argv[2])
    else:
        main(sys.argv[1:])
