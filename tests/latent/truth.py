"""Small Bayesian networks with hidden variables, with their distributions by enumeration."""

from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
import pyarrow as pa

import sepset


@dataclass
class Network:
    """`tables` has each variable's parents and table, parents first. Names in `observed` are columns."""

    tables: dict
    observed: list

    @property
    def states(self):
        return {name: table.shape[-1] for name, (_, table) in self.tables.items()}

    @property
    def hidden(self):
        return {name: count for name, count in self.states.items() if name not in self.observed}

    @property
    def graph(self):
        arcs = [(parent, child) for child, (parents, _) in self.tables.items() for parent in parents]
        return sepset.Graph(self.tables, arcs, True, state_counts=self.states)

    @cached_property
    def joint(self):
        """Of the observed variables, with an axis for each."""
        axis = {name: number for number, name in enumerate(self.tables)}
        operands = []
        for child, (parents, table) in self.tables.items():
            operands += [table, [axis[name] for name in (*parents, child)]]
        return np.einsum(*operands, [axis[name] for name in self.observed], optimize=("greedy", 1 << 22))

    def sample(self, rows, seed):
        random, drawn = np.random.default_rng(seed), {}
        for child, (parents, table) in self.tables.items():
            below = table.cumsum(axis=-1)[tuple(drawn[parent] for parent in parents)]
            drawn[child] = (random.random((rows, 1)) > below[..., :-1]).sum(axis=-1)
        return np.column_stack([drawn[name] for name in self.observed]).astype(np.int16)

    def table(self, rows):
        return pa.table(dict(zip(self.observed, rows.T, strict=True)))

    def every_row(self):
        return np.indices(self.joint.shape, np.int16).reshape(len(self.observed), -1).T


class Builder:
    def __init__(self):
        self.tables = {}

    def root(self, name, states=2):
        self.tables[name] = (), np.arange(1, states + 1) / (states * (states + 1) / 2)

    def mix(self, name, weights, states=2):
        """Copies each parent with the given probability, and otherwise is uniform."""
        self._add(name, weights, states, lambda *values: zip(values, weights.values(), strict=True))

    def pair(self, name, parents, weight):
        self._add(name, parents, 4, lambda first, second: [(2 * first + second, weight)])

    def _add(self, name, parents, states, favoured):
        table = np.zeros([*(self.tables[parent][1].shape[-1] for parent in parents), states])
        for values in np.ndindex(table.shape[:-1]):
            for state, weight in favoured(*values):
                table[values][state] += weight
        self.tables[name] = tuple(parents), table + (1 - table.sum(axis=-1, keepdims=True)) / states

    def network(self, observed=None):
        return Network(self.tables, list(observed or (name for name in self.tables if name[0] == "x")))


def hmm(length=8):
    model = Builder()
    model.root("h0", 3)
    for t in range(length):
        if t:
            model.mix(f"h{t}", {f"h{t - 1}": 0.7}, 3)
        model.mix(f"x{t}", {f"h{t}": 0.7}, 4)
    return model.network()


def second_order():
    model = Builder()
    model.root("h0")
    model.mix("h1", {"h0": 0.5})
    for t in range(2, 8):
        model.mix(f"h{t}", {f"h{t - 1}": 0.5, f"h{t - 2}": 0.3})
    for t in range(8):
        model.mix(f"x{t}", {f"h{t}": 0.7}, 4)
    return model.network()


def factorial():
    model = Builder()
    for chain, weight in {"a": 0.8, "b": 0.6}.items():
        model.root(f"{chain}0")
        for t in range(1, 8):
            model.mix(f"{chain}{t}", {f"{chain}{t - 1}": weight})
    for t in range(8):
        model.pair(f"x{t}", (f"a{t}", f"b{t}"), 0.7)
    return model.network()


def tree():
    model = Builder()
    model.root("h0")
    for node in range(1, 7):
        model.mix(f"h{node}", {f"h{(node - 1) // 2}": 0.7})
    for leaf in range(8):
        model.mix(f"x{leaf}", {f"h{3 + leaf // 2}": 0.7}, 4)
    return model.network()


def loopy():
    model = Builder()
    model.root("h0")
    model.mix("h1", {"h0": 0.5})
    for node, (a, b) in enumerate(["01", "12", "13", "13"], 2):
        model.mix(f"h{node}", {f"h{a}": 0.5, f"h{b}": 0.3})
    for leaf, (a, b) in enumerate(["12", "12", "01", "01", "01", "02", "15", "14"]):
        model.pair(f"x{leaf}", (f"h{a}", f"h{b}"), 0.7)
    return model.network()


def _coin(ones):
    return np.stack([1 - np.array(ones), ones], axis=-1)


def too_few_states():
    model = Builder()
    model.root("H", 4)
    ones = {"X": (0.1, 0.3, 0.6, 0.8), "Y": (0.2, 0.7, 0.4, 0.9), "Z": (0.3, 0.8, 0.9, 0.1)}
    model.tables |= {name: (("H",), _coin(chances)) for name, chances in ones.items()}
    return model.network("XYZ")


def v_structure():
    model = Builder()
    model.root("A")
    model.root("B")
    model.mix("D", {"A": 0.8})
    model.mix("E", {"A": 0.5, "B": 0.3})
    model.mix("F", {"B": 0.8})
    return model.network("DEF")


def bottleneck(observed="EF"):
    model = Builder()
    model.root("A")
    model.mix("B", {"A": 0.4})
    model.mix("D", {"A": 0.5, "B": 0.3})
    model.pair("E", "AB", 0.8)
    model.mix("F", {"D": 0.8}, 4)
    if "G" in observed:
        model.mix("G", {"A": 0.2, "B": 0.6})
    return model.network(observed)


def parity():
    fair = (), _coin(0.5)
    noisy = {"X": (("H",), _coin([0.1, 0.9])), "Z": (("H", "Y"), _coin([[0.1, 0.9], [0.9, 0.1]]))}
    return Network({"H": fair, "Y": fair, **noisy}, list("XYZ"))


def random_network(seed):
    """Any shape: hidden leaves, observed parents, one-state variables and several components."""
    random, tables = np.random.default_rng(seed), {}
    names = [f"v{number}" for number in range(random.integers(3, 10))]
    for number, name in enumerate(names):
        parents = random.permutation(names[:number])[: random.choice(4, p=[0.1, 0.5, 0.3, 0.1])].tolist()
        states = random.choice([1, 2, 3], p=[0.1, 0.6, 0.3])
        shape = [tables[parent][1].shape[-1] for parent in parents]
        tables[name] = tuple(parents), 0.9 * random.dirichlet(np.full(states, 0.5), shape) + 0.1 / states
    network = Network(tables, [name for name in names if random.random() < 0.65])
    for component in nx.weakly_connected_components(network.graph.to_networkx()):
        if component.isdisjoint(network.observed):
            network.observed.append(min(component))
    return network


def chain_log_probabilities(network, rows):
    """The forward algorithm, for an `hmm` that is too long to enumerate."""
    forward, logs = network.tables["h0"][1], 0
    for position, column in enumerate(rows.T):
        if position:
            forward = forward @ network.tables[f"h{position}"][1]
        forward = forward * network.tables[f"x{position}"][1].T[column]
        totals = forward.sum(axis=1)
        forward, logs = forward / totals[:, None], logs + np.log(totals)
    return logs
