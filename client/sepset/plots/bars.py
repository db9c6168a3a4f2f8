"""Distributions as bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice

from sepset.plots.labels import counted

_MOST_VARIABLES = 120
_MOST_STATES = 12


@dataclass(frozen=True)
class Bars:
    """For each variable, its states and their probabilities."""

    panels: dict[str, list[tuple[str, float]]]
    caption: str


def bars(distributions: Mapping[str, Mapping[str, float]], caption: str) -> Bars:
    panels = {name: _likeliest(distributions[name]) for name in islice(distributions, _MOST_VARIABLES)}
    if len(panels) < len(distributions):
        caption += f" Only the first {len(panels)} of {counted(len(distributions), 'variable')} are drawn."
    return Bars(panels, caption)


def _likeliest(distribution: Mapping[str, float]) -> list[tuple[str, float]]:
    if len(distribution) <= _MOST_STATES:
        return list(distribution.items())
    kept = set(nlargest(_MOST_STATES - 1, distribution, key=distribution.__getitem__))
    rest = sum(share for state, share in distribution.items() if state not in kept)
    shown = [(state, share) for state, share in distribution.items() if state in kept]
    return [*shown, (f"({len(distribution) - len(kept):,} others)", rest)]
