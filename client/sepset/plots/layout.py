"""Where the nodes of a network go. NetworkX's layouts know nothing of labels, and need SciPy when large."""

import networkx as nx
import numpy as np

from sepset.results.blocks import Floats, Ints

_PIVOTS = 20
_GRAVITY = 0.35
_MOST_EDGES_RESTARTED = 250
_STARTS = 8


def arrange(count: int, edges: Ints, strengths: Floats, frame: Floats) -> Floats:
    """Positions that fill the frame, with strongly joined nodes close together. The same each time."""
    random = np.random.default_rng(0)
    start = _pivot_scaling(count, edges, random)
    pulls = np.maximum(strengths / np.quantile(strengths, 0.9), 0.02) ** 1.5
    noises = np.geomspace(0.02, 3, _STARTS if len(edges) <= _MOST_EDGES_RESTARTED else 1)
    tries = [
        _fitted(_relaxed(start + random.normal(0, noise, start.shape), edges, pulls), frame)
        for noise in noises
    ]
    return min(tries, key=lambda points: _clutter(points, edges, pulls)) if len(tries) > 1 else tries[0]


def separate(centres: Floats, sizes: Floats, frame: Floats) -> Floats:
    """Nudges boxes apart, and keeps them inside the frame."""
    centres = centres.copy()
    reach = (sizes[:, None] + sizes) / 2
    for step in range(120):
        centres = np.clip(centres, sizes / 2, frame - sizes / 2)
        if step % 10 == 0:
            near = (np.abs(centres[:, None] - centres) < 2.5 * reach).all(axis=2)
            first, second = np.nonzero(np.triu(near, 1))
        apart = centres[first] - centres[second]
        overlap = np.maximum(reach[first, second] - np.abs(apart), 0)
        # Each pair moves along the axis on which it has less far to go.
        push = np.copysign(overlap, apart) * (overlap == overlap.min(axis=1, keepdims=True)) * 0.55
        np.add.at(centres, first, push)
        np.subtract.at(centres, second, push)
    return np.clip(centres, sizes / 2, frame - sizes / 2)


def reveal_zooms(centres: Floats, sizes: Floats, order: Ints) -> Floats:
    """For boxes of fixed size on screen, the zoom from which each is clear of all earlier in `order`."""
    centres, sizes = centres[order], sizes[order]
    zooms = np.zeros(len(order))
    for index in range(1, len(order)):
        apart = np.maximum(np.abs(centres[:index] - centres[index]), 0.01)
        clear = ((sizes[:index] + sizes[index]) / 2 / apart).min(axis=1)
        zooms[index] = clear.max(initial=0, where=clear > zooms[:index])
    return zooms[np.argsort(order)]


def _pivot_scaling(count: int, edges: Ints, random: np.random.Generator) -> Floats:
    """Brandes and Pich's pivot MDS: a start from which chains and grids do not tangle."""
    graph: nx.Graph[int] = nx.Graph(edges.tolist())
    points = np.zeros((count, 2))
    for component in nx.connected_components(graph):
        nodes = sorted(component)
        pivots = random.permutation(nodes)[:_PIVOTS].tolist()
        lengths = (nx.single_source_shortest_path_length(graph, pivot) for pivot in pivots)
        squares = np.array([[length[node] for node in nodes] for length in lengths], np.float64).T ** 2
        centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
        axes = np.linalg.svd(centred, full_matrices=False)[0][:, :2]
        share = len(nodes) / count
        # Small components start on the rim, where they will not be trapped inside a large one.
        angle = random.uniform(0, 2 * np.pi)
        points[nodes] = axes * len(nodes) / np.sqrt(count) + 3 * (1 - share) * np.cos(
            [angle, angle - np.pi / 2]
        )
    return points


def _relaxed(start: Floats, edges: Ints, pulls: Floats) -> Floats:
    """Fruchterman and Reingold's forces, with gravity to keep components together."""
    count = len(start)
    points = start * np.sqrt(count)
    first, second = edges.T
    for heat in np.geomspace(0.3 * np.sqrt(count), 0.02, 250 if count <= 1000 else 120):
        x, y = points.T.astype(np.float32)
        force = _repulsion(x, y) - _GRAVITY * points
        apart = points[second] - points[first]
        tension = apart * (pulls * np.hypot(*apart.T))[:, None]
        for axis in range(2):
            force[:, axis] += np.bincount(first, tension[:, axis], count)
            force[:, axis] -= np.bincount(second, tension[:, axis], count)
        points += force * (heat / np.maximum(np.hypot(*force.T), 4 * heat))[:, None]
    return points


def _repulsion(x: Floats, y: Floats) -> Floats:
    force = np.empty((len(x), 2))
    # A few rows at a time stay in the processor's cache.
    for start in range(0, len(x), 64):
        rows = slice(start, start + 64)
        across, down = x[rows, None] - x, y[rows, None] - y
        inverse = 1 / (across * across + down * down + 1e-3)
        force[rows, 0], force[rows, 1] = np.vecdot(across, inverse), np.vecdot(down, inverse)
    return force


def _fitted(points: Floats, frame: Floats) -> Floats:
    """Turned so that its long axis lies across, and stretched over the frame, though at most twofold."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    scale = frame / np.maximum(np.ptp(points, axis=0), 1e-9)
    return np.asarray(points * np.minimum(scale, 2 * scale.min()) + frame / 2)


def _clutter(points: Floats, edges: Ints, pulls: Floats) -> float:
    """Edges that cross, and edges that graze a node, weighted by their strength."""
    places = points[:, 0] + 1j * points[:, 1]
    tails, spans = places[edges[:, 0], None], np.diff(places[edges])
    # Each node in each edge's own coordinates, in which the edge runs from 0 to 1.
    seen = (places - tails) / spans
    straddles = seen.imag[:, edges[:, 0]] * seen.imag[:, edges[:, 1]] < -1e-12
    grazes = (np.abs(seen.real - 0.5) < 0.49) & (np.abs(seen.imag * spans) < 16)
    return float(pulls @ (straddles & straddles.T) @ pulls + 3 * pulls @ grazes.sum(axis=1))
