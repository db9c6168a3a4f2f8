"""The command line of the estimation benchmarks."""

import argparse

import numpy as np

import sepset
from benchmarks.harness import print_table


def run_cases(description, cases):
    """`cases` maps a name to a title and a function of a client and a generator, which returns rows."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(cases)}")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"unknown case: {', '.join(unknown)}")
    with sepset.connect("embedded") as lab:
        for name in arguments.cases or cases:
            title, case = cases[name]
            print_table(title, case(lab, np.random.default_rng([arguments.seed, *name.encode()])))
