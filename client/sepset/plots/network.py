"""A graph as circles, lines and labels. Sizes are in pixels, and y runs down."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import networkx as nx
import numpy as np

from sepset.plots import palette
from sepset.plots.labels import counted, shortened, text_sizes, wrapped
from sepset.plots.layout import arrange, reveal_zooms, separate
from sepset.results.estimate import Edge
from sepset.results.blocks import Floats

MOST_NODES = 2_500
_MOST_EDGES = 15_000
_STABLE = 0.8
# The share of the frame that labels can take and still be pulled apart.
_LABEL_ROOM = 0.4


@dataclass(frozen=True, slots=True)
class Circle:
    """The label is clear of the others from the zoom `reveal` on, where 1 shows the whole frame."""

    name: str
    label: str
    x: float
    y: float
    colour: str
    reveal: float


@dataclass(frozen=True, slots=True)
class Line:
    """From one circle to another, by index."""

    source: int
    target: int
    width: float
    colour: str
    opacity: float
    dashed: bool
    edge: Edge


@dataclass(frozen=True, slots=True)
class Key:
    text: str
    colour: str
    width: float = 3
    dashed: bool = False


@dataclass(frozen=True)
class Network:
    """`lines` are weakest first, the order to draw them in. Labels are `inside` circles or below them."""

    width: float
    height: float
    radius: float
    font_size: float
    inside: bool
    directed: bool
    weighted: bool
    circles: list[Circle]
    lines: list[Line]
    legend: list[Key]
    caption: str


def network(
    nodes: Sequence[str], edges: Sequence[Edge], *, directed: bool = False, weighted: bool = True
) -> Network:
    """`edges` come strongest first."""
    names, drawn = _strongest_part(nodes, edges)
    index = {name: number for number, name in enumerate(names)}
    ends = np.array([(index[edge.a], index[edge.b]) for edge in drawn], np.int64).reshape(-1, 2)
    strengths = np.array([max(abs(edge.weight), 1e-9) for edge in drawn])

    count = len(names)
    width = min(1100.0, 200 + 160 * sqrt(count))
    frame = np.array([width, width * (0.66 if count <= 100 else 0.8)])
    font_size = float(np.interp(count, [30, 150, 400], [13, 11, 9]))
    labels = [wrapped(shortened(name, 48), 16) for name in names]
    texts = text_sizes(labels, font_size)
    radius = float(np.interp(count, [30, 150, 500, 2000], [10, 6.5, 4.5, 3]))
    if inside := count <= 100 and bool(texts[:, 0].max(initial=0) <= 34):
        radius = max(16.0, float(texts[:, 0].max(initial=0)) / 2 + 5)
    below = 0 * texts[:, 1] if inside else texts[:, 1] + 2
    boxes = np.column_stack([np.maximum(texts[:, 0], 2 * radius), 2 * radius + below])

    centres, frame = _place(ends, strengths, boxes + np.interp(count, [30, 400], [16, 1.5]), frame)
    centres[:, 1] -= below / 2
    totals = np.bincount(ends.ravel(), np.repeat(strengths, 2), count)
    label_centres = centres + np.column_stack([0 * below, below / 2])
    reveals = reveal_zooms(label_centres, texts, np.argsort(-totals, kind="stable"))
    groups = communities(drawn) if weighted else []
    colours = {name: colour for group, colour in zip(groups, palette.GROUPS, strict=False) for name in group}
    circles = [
        Circle(name, label, round(x, 1), round(y, 1), colours.get(name, palette.NODE), round(reveal, 2))
        for name, label, (x, y), reveal in zip(names, labels, centres.tolist(), reveals.tolist(), strict=True)
    ]

    widest = float(np.interp(count, [30, 150, 500, 2000], [9, 5, 3.5, 2])) if weighted else 1.3
    strongest = float(strengths.max(initial=1e-9))
    lines = [
        _line(edge, *pair, strength / strongest, widest)
        for edge, pair, strength in zip(drawn, ends.tolist(), strengths.tolist(), strict=True)
    ][::-1]
    legend = _legend(lines, strongest, widest) if weighted else []
    caption = f"{counted(len(nodes), 'variable')} and {counted(len(edges), 'edge')}."
    if (len(drawn), count) != (len(edges), len(nodes)):
        part = "strongest" if weighted else "first"
        caption += f" Only the {part} {counted(len(drawn), 'edge')} and {count:,} variables are drawn."
    if weighted and drawn:
        caption += " An edge's width shows its weight, on the scale of a partial correlation."
    if groups:
        caption += " Node colours mark the largest tightly joined groups (Louvain), as an aid to the eye."
    return Network(
        *(*frame.tolist(), radius, font_size, inside, directed, weighted, circles, lines, legend, caption)
    )


def communities(edges: Sequence[Edge]) -> list[list[str]]:
    """Largest first, and none unless the strong edges clearly fall into groups."""
    graph: nx.Graph[int] = nx.Graph()
    # Numbers, since the order of a set of strings differs from run to run.
    index: dict[str, int] = {}
    for edge in edges[:_MOST_EDGES]:
        a, b = (index.setdefault(name, len(index)) for name in (edge.a, edge.b))
        graph.add_edge(a, b, weight=edge.weight**2 + 1e-12)
    if len(graph) < 20:
        return []
    groups = sorted(nx.community.louvain_communities(graph, resolution=0.6, seed=0), key=len, reverse=True)
    if nx.community.modularity(graph, groups) < 0.4:
        return []
    names = list(index)
    return [[names[node] for node in sorted(group)] for group in groups]


def _strongest_part(nodes: Sequence[str], edges: Sequence[Edge]) -> tuple[list[str], list[Edge]]:
    """As much as can be drawn, with the nodes that have edges first."""
    joined: set[str] = set()
    drawn = []
    for edge in edges[:_MOST_EDGES]:
        if len(joined) + (edge.a not in joined) + (edge.b not in joined) > MOST_NODES:
            break
        joined |= {edge.a, edge.b}
        drawn.append(edge)
    # A node whose edges were cut must not look as if it had none.
    linked = joined.union(*((edge.a, edge.b) for edge in edges[len(drawn) :]))
    names = [name for name in nodes if name in joined] + [name for name in nodes if name not in linked]
    return names[:MOST_NODES], drawn


def _place(ends: np.ndarray, strengths: Floats, boxes: Floats, frame: Floats) -> tuple[Floats, Floats]:
    """The centres of the boxes, and the frame, which grows by rows for the nodes that have no edge."""
    joined = int(ends.max(initial=-1)) + 1
    margin = boxes.max(axis=0, initial=1)
    centres = np.zeros((0, 2))
    if joined:
        centres = arrange(joined, ends, strengths, frame - margin) + margin / 2
        if boxes[:joined].prod(axis=1).sum() <= _LABEL_ROOM * frame.prod():
            centres = separate(centres, boxes[:joined], frame)
    alone = len(boxes) - joined
    if not alone:
        return centres, frame
    top = frame[1] + 12 if joined else 0.0
    cell = boxes[joined:].max(axis=0)
    cell *= min(1, sqrt(frame.prod() * (0.3 if joined else 1) / (alone * cell.prod())))
    across = min(alone, max(1, int((frame[0] - margin[0]) // cell[0]) + 1))
    rows, columns = np.divmod(np.arange(alone), across)
    grid = np.column_stack([columns - (across - 1) / 2, rows]) * cell + [frame[0] / 2, top + margin[1] / 2]
    height = top + margin[1] + (ceil(alone / across) - 1) * cell[1]
    return np.concatenate([centres, grid]), np.array([frame[0], height])


def _line(edge: Edge, source: int, target: int, share: float, widest: float) -> Line:
    colour = (palette.NEGATIVE if edge.weight < 0 else palette.POSITIVE) if edge.signed else palette.UNSIGNED
    dashed = edge.frequency is not None and edge.frequency < _STABLE
    opacity = round(min(0.9, 0.15 + 1.3 * share), 2)
    return Line(source, target, _width(share, widest), colour, opacity, dashed, edge)


def _width(share: float, widest: float) -> float:
    return round(max(0.4, share * widest), 2)


def _legend(lines: list[Line], strongest: float, widest: float) -> list[Key]:
    meanings = {palette.POSITIVE: "positive", palette.NEGATIVE: "negative", palette.UNSIGNED: "no sign"}
    colours = {line.colour for line in lines}
    keys = [Key(meaning, colour) for colour, meaning in meanings.items() if colour in colours]
    if any(line.dashed for line in lines):
        keys.append(Key(f"in under {_STABLE:.0%} of resamples", palette.INK, 1.5, dashed=True))
    for weight in (float(f"{strongest * share:.1g}") for share in (0.25, 0.85) if lines):
        keys.append(Key(f"weight {weight:g}", palette.UNSIGNED, _width(weight / strongest, widest)))
    return keys
