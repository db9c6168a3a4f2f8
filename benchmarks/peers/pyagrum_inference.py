"""Times pyAgrum's ShaferShenoy, reused across cases, on one thread: JOB.npz SECONDS BYTES.

Prints a line of JSON for each case, with its time and marginals, until SECONDS have been spent.
"""

import json
import resource
import sys
import time
from itertools import pairwise

import numpy as np
import pyagrum as gum


def network_of(job):
    """Built from arrays, because pyAgrum reads BIF in single precision and rejects some state names."""
    network = gum.BayesNet()
    for variable, states in enumerate(job["state_counts"].tolist()):
        network.add(f"v{variable}", states)
    scopes, values = job["scopes"].tolist(), job["values"]
    for scope, table in zip(pairwise(job["scope_offsets"]), pairwise(job["offsets"]), strict=True):
        *parents, child = scopes[slice(*scope)]
        for parent in reversed(parents):
            network.addArc(parent, child)
        network.cpt(child).fillWith(values[slice(*table)].tolist())
    return network


def main(path, seconds, memory):
    resource.setrlimit(resource.RLIMIT_AS, (int(memory), int(memory)))
    job = np.load(path)
    network = network_of(job)
    gum.setNumberOfThreads(1)
    engine = gum.ShaferShenoyInference(network)
    engine.setNumberOfThreads(1)
    spent = 0.0
    for case in job["cases"].tolist():
        evidence = {variable: state for variable, state in enumerate(case) if state >= 0}
        start = time.perf_counter()
        engine.setEvidence(evidence)
        engine.makeInference()
        posteriors = [engine.posterior(variable) for variable in range(len(case))]
        elapsed = time.perf_counter() - start
        marginals = [probability for posterior in posteriors for probability in posterior.tolist()]
        print(json.dumps({"seconds": elapsed, "marginals": marginals}), flush=True)
        if (spent := spent + elapsed) > float(seconds):
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
