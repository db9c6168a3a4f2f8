"""A model's variables, as users name them and their values."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.errors import InvalidInputError
from sepset_engine.model import Model
from sepset_engine.names import Names
from sepset_worker.tables.spelling import is_ambiguous, label_key, number_label, parse_number, quoted, tidy

_TRUTHS = {"true": {1, "true", "t", "yes", "y"}, "false": {0, "false", "f", "no", "n"}}


class Variables:
    """`states` has None for a continuous variable."""

    def __init__(self, model: Model) -> None:
        self.names: tuple[str, ...] = model.distribution.variables
        self.states: Sequence[tuple[str, ...] | None] = getattr(
            model.distribution, "states", [None] * len(self.names)
        )
        self.bins = model.bins
        self.positions = Names(self.names, "variable of the model")

    @cached_property
    def by_name(self) -> dict[str, tuple[str, ...] | None]:
        return dict(zip(self.names, self.states, strict=True))

    def value_of(self, variable: int, given: str | float) -> float:
        """The index of the state that is plainly meant, or the number if the variable is continuous."""
        name, states = self.names[variable], self.states[variable]
        if states and given in states:
            return states.index(given)
        if isinstance(given, str) and "," in given and is_ambiguous(tidy(given)):
            raise InvalidInputError(f"The comma in {given!r} may be a decimal mark or a thousands separator.")
        number = parse_number(tidy(given)) if isinstance(given, str) else given
        if number is not None and not math.isfinite(number):
            raise InvalidInputError(f"The evidence on {name!r} must be finite, not {given}.")
        if number is not None and name in self.bins:
            return int(self.bin_of(name, np.array(number)))
        if states:
            return _state_alike(name, states, given if isinstance(given, str) else number_label(given))
        if number is None:
            raise InvalidInputError(
                f"{name!r} is continuous, so it takes a number, not {quoted(str(given))}."
            )
        return number

    def bin_of(self, name: str, numbers: Floats) -> Ints:
        return np.searchsorted(self.bins[name], numbers)


def _state_alike(name: str, states: tuple[str, ...], text: str) -> int:
    meaning = _meaning(text)
    for meanings in ({meaning}, _TRUTHS.get(str(meaning), set())):
        matches = [index for index, state in enumerate(states) if _meaning(state) in meanings]
        if len(matches) == 1:
            return matches[0]
    return Names(states, f"state of {name!r}").index(text[:200])


def _meaning(text: str) -> float | str:
    number = parse_number(tidy(text))
    return label_key(tidy(text)) if number is None else number
