"""pyAgrum as a contender."""

import csv
from pathlib import Path

import numpy as np
import pyagrum as gum
from pyagrum import markov_random_field as mrf

from benchmarks.everything.figures import count_wrong

gum.setNumberOfThreads(1)


def _rows(path):
    with Path(path).open() as file:
        return list(csv.reader(file))


def _learner(table):
    learner = gum.BNLearner(table, [""])
    learner.setNumberOfThreads(1)
    return learner


def miic(task, clock):
    with clock():
        learner = _learner(task.arguments[0])
        learner.useMIIC()
        edges = learner.learnDAG().arcs()
    return count_wrong(task, ([learner.nameFromId(node) for node in edge] for edge in edges))


def triangulate(task, clock):
    with clock():
        graph, ids = gum.UndiGraph(), {}
        for names in _rows(task.arguments[0])[1:]:
            for name in names:
                if name not in ids:
                    ids[name] = graph.addNode()
            graph.addEdge(ids[names[0]], ids[names[1]])
        tree = gum.JunctionTreeGenerator().junctionTree(graph)
    return max(len(tree.clique(node)) for node in tree.nodes()) - 1


def fit(task, clock):
    with clock():
        learner, graph = _learner(task.arguments[0]), gum.DAG()
        graph.addNodes(learner.nbCols())
        for names in _rows(task.arguments[1])[1:]:
            graph.addArc(*map(learner.idFromName, names))
        learner.useBDeuPrior(1.0)
        if learner.hasMissingValues():
            learner.useEM(1e-6)
        network = learner.learnParameters(graph)
    return network.cpt("x3").max()


def infer(task, clock):
    with clock():
        network = mrf.loadMRF(task.arguments[0])
        engine = mrf.ShaferShenoyMRFInference(network)
        engine.setNumberOfThreads(1)
        engine.makeInference()
        marginals = [engine.posterior(node) for node in range(network.size())]
    return marginals[0][0]


def score(task, clock):
    with clock():
        engine = gum.ShaferShenoyInference(gum.loadBN(task.arguments[0]))
        engine.setNumberOfThreads(1)
        names, *cases = _rows(task.options["cases"])
        answers = []
        for case in cases:
            engine.setEvidence({name: state for name, state in zip(names, case, strict=True) if state})
            engine.makeInference()
            marginals = [engine.posterior(name) for name in names]
            answers.append(marginals[3][0])
    return np.mean(answers)


def sample(task, clock):
    with clock():
        network = gum.loadBN(task.arguments[0])
        generator = gum.BNDatabaseGenerator(network)
        generator.drawSamples(task.arguments[1])
    column = generator.varOrderNames().index("x3")
    return np.mean([generator.samplesAt(row, column) == 0 for row in range(task.arguments[1])])


def export(task, clock):
    with clock():
        gum.saveBN(gum.loadBN(task.arguments[0]), task.arguments[1])
