"""What the scripts share: timing, peers in R, a measure of accuracy, and printing."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

HERE = Path(__file__).parent
DATA = HERE.parent.parent / "shared" / "data"


def timed(function, repeats=3):
    """The least wall time of several calls, and what the last returned."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), outcome


def run_r(script, *arguments, rscript=None):
    """Run benchmarks/peers/SCRIPT, which times itself and prints one line of JSON last."""
    command = [rscript or os.environ.get("RSCRIPT", "Rscript"), HERE / "peers" / script, *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def kkt_violation(sample, precision, penalty):
    """How far a precision matrix is from solving the graphical lasso, with its diagonal unpenalised."""
    gradient = np.linalg.inv(precision) - sample
    penalties = penalty * (1 - np.eye(len(sample)))
    return np.where(
        precision != 0, abs(gradient - penalties * np.sign(precision)), abs(gradient) - penalties
    ).max()


def print_table(title, rows):
    """Print dictionaries that share their keys as a Markdown table."""
    table = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values()))
    print(f"\n{title}")
    Console(width=240, markup=False, highlight=False).print(table)
