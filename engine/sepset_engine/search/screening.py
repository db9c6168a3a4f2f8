"""Proposes edges from the correlations of the features, which one pass over the table gives."""

import numpy as np
from scipy.special import chdtri

from sepset_engine.arrays import Floats, Ints, Ragged
from sepset_engine.control import Control
from sepset_engine.search.coding import Coding
from sepset_engine.search.sample import MAX_CLASSES, Singles
from sepset_engine.search.screening_kernels import select_forward

PROPOSALS = 12  # for one node at a time


class EdgeScreen:
    """`tried` marks the pairs that are not to be proposed, or not again."""

    def __init__(self, coding: Coding, control: Control) -> None:
        sample = coding.sample
        self._control = control
        self._offsets = sample.offsets
        self._widths, self._width_of = np.unique(np.diff(sample.offsets), return_inverse=True)
        self.noise = (1 - sample.observed / coding.size) / 2
        self.tried = np.eye(len(sample.states), dtype=bool)
        self.correlation = weighted_gram(sample.features, sample.weights, control)
        if sample.incomplete.any():
            observed = (sample.codes != sample.states[:, None].astype(np.uint8)).astype(np.float32)
            self._sizes = weighted_gram(observed, sample.weights, control)
            for j, sizes in enumerate(self._sizes):
                rows = slice(sample.offsets[j], sample.offsets[j + 1])
                self.correlation[rows] /= np.repeat(np.maximum(sizes, 1e-30), np.diff(sample.offsets))
        else:
            self._sizes = np.full((1, len(sample.states)), coding.size, np.float32)
            self.correlation /= coding.size

    def propose(self, nodes: Ints, neighbours: Ragged, level: float) -> Ints:
        """Pairs (node, other) with a p-value under `level` in the node's linear regression."""
        degrees = np.outer(np.minimum(self._widths, MAX_CLASSES - 1), self._widths)
        hurdles = chdtri(degrees, level)[:, self._width_of].copy()
        chosen = np.full((len(nodes), PROPOSALS), -1)

        def select(places: range) -> None:
            self._control.checkpoint("Screening edges", places.start, len(nodes))
            for place in places:
                node = nodes[place]
                select_forward(
                    self.correlation,
                    self._offsets,
                    self._sizes[node % len(self._sizes)],
                    self.noise,
                    hurdles[self._width_of[node]],
                    self.tried[node],
                    node,
                    neighbours[node],
                    chosen[place],
                )

        self._control.map(select, batches(len(nodes), 256))
        place, step = np.nonzero(chosen >= 0)
        return np.column_stack([nodes[place], chosen[place, step]])

    def exclude(self, pairs: Ints) -> None:
        self.tried[pairs[:, 0], pairs[:, 1]] = self.tried[pairs[:, 1], pairs[:, 0]] = True


def batches(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def weighted_gram(features: Singles, weights: Floats, control: Control) -> Singles:
    gram = np.empty((len(features), len(features)), np.float32)
    scale = weights.astype(np.float32)

    def fill(rows: range) -> None:
        control.checkpoint("Correlating columns", rows.start, len(features))
        band = (features[rows.start : rows.stop] * scale) @ features[: rows.stop].T
        gram[: rows.stop, rows.start : rows.stop] = band.T
        gram[rows.start : rows.stop, : rows.stop] = band

    control.map(fill, batches(len(features), int(np.clip(len(features) // 4, 128, 384))))
    return gram
