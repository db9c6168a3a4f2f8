"""Which pictures each kind of result has."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from sepset.errors import InvalidInputError
from sepset.results.estimate import Estimate
from sepset.results.gamma import Gamma
from sepset.results.result import Result

if TYPE_CHECKING:
    from sepset.plots.bars import Bars
    from sepset.plots.heat_map import HeatMap
    from sepset.plots.junction_tree import TreeDiagram
    from sepset.plots.network import Network

Picture: TypeAlias = "Network | HeatMap | TreeDiagram | Bars"

WITH_PICTURES = (Estimate, Gamma)


def pictures(result: Result) -> dict[str, Callable[[], Picture]]:
    """By name, the main one first. None is laid out until it is called for."""
    from sepset.plots.heat_map import heat_map
    from sepset.plots.network import communities, network

    match result:
        case Estimate():
            return {
                "network": partial(network, result.graph.nodes, result.edges),
                "gamma": lambda: heat_map(result.gamma, communities(result.edges)),
            }
        case Gamma():
            return {"gamma": partial(heat_map, result)}
    return {}


def picture(result: Result, name: str | None) -> Picture:
    choices = pictures(result)
    if not choices:
        raise InvalidInputError("This result has no picture. Save it as .html, .csv or .json.")
    if name is not None and name not in choices:
        raise InvalidInputError(f"This result has no picture {name!r}. It has: {', '.join(choices)}.")
    return choices[name or next(iter(choices))]()
