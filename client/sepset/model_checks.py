"""What every model must satisfy, whether it was built in Python or read from a native file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepset.errors import InvalidInputError
from sepset.model_file import ModelFile
from sepset.spectral_file import INDEX_ARRAYS, VALUE_ARRAYS, is_sound

# The most axes that a NumPy array can have.
MAX_SCOPE = 64
MAX_STATES = 32_767
ROW_TOLERANCE = 1.001e-6


def check_model(model: ModelFile) -> None:
    if model.kind not in _CHECKS:
        raise InvalidInputError(f"This sepset does not know models of kind {model.kind!r}. Upgrade sepset.")
    _require(bool(model.variables), "A model needs at least one variable.")
    _require(len(model.states) == len(model.variables), "Every variable needs a list of states.")
    _require_names(model.variables, "The model", "variable")
    states = dict(zip(model.variables, model.states, strict=True))
    hidden = () if model.kind == "spectral" else model.hidden
    _require(states.keys() >= {*hidden, *model.bins}, "A hidden or binned variable is not in the model.")
    for name, cuts in model.bins.items():
        ascending = all(low < high for low, high in pairwise((-inf, *cuts, inf)))
        _require(ascending and len(cuts) + 1 == len(states[name]), f"The bins of {name!r} do not fit it.")
    _CHECKS[model.kind](model)


def repeated(names: Sequence[str]) -> str | None:
    return Counter(names).most_common(1)[0][0] if len(set(names)) < len(names) else None


def directed_cycle(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """Its variables in order with the first again at the end, or none."""
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def describe_cycle(cycle: Sequence[str]) -> str:
    return f"A Bayesian network has no directed cycle, but here {' → '.join(cycle[:20])}."


def factor_tables(model: ModelFile) -> list[tuple[list[int], NDArray[np.float64]]]:
    """Each factor's scope, and its table with one axis per variable."""
    members, values = model.arrays["scopes"].tolist(), model.arrays["values"]
    factors, start = [], 0
    for first, last in pairwise(model.arrays["scope_offsets"].tolist()):
        scope = members[first:last]
        _require(len(scope) <= MAX_SCOPE, f"A factor can have at most {MAX_SCOPE} variables.")
        shape = [len(model.states[variable]) for variable in scope]
        stop = start + prod(shape)
        _require(stop <= len(values), "The factors have too few values.")
        factors.append((scope, values[start:stop].reshape(shape)))
        start = stop
    _require(start == len(values), "The factors have too many values.")
    return factors


def _check_states(model: ModelFile) -> None:
    for name, states in zip(model.variables, model.states, strict=True):
        _require(bool(states), f"{name!r} needs at least one state.")
        _require_names(states, repr(name), "state")


def _check_factors(model: ModelFile) -> list[tuple[list[int], NDArray[np.float64]]]:
    _check_states(model)
    offsets, members = (_array(model, name, np.int64) for name in ("scope_offsets", "scopes"))
    values = _array(model, "values", np.float64)
    ends = offsets[:1].tolist() + offsets[-1:].tolist()
    _require(ends == [0, len(members)] and (offsets[:-1] <= offsets[1:]).all(), "The scopes are damaged.")
    _require_variables(members, model)
    factors = factor_tables(model)
    usable = _usable(values)
    for scope, table in factors:
        if len(set(scope)) < len(scope) or not (usable or _usable(table)):
            names = tuple(model.variables[variable] for variable in scope)
            _require_names(names, f"The factor over {names}", "variable")
            raise InvalidInputError(f"The table over {names} has a negative, infinite or missing value.")
    return factors


def _check_network(model: ModelFile) -> None:
    factors, names = _check_factors(model), model.variables
    children = [scope[-1] if scope else None for scope, _ in factors]
    _require(children == list(range(len(names))), "Every variable needs one conditional table.")
    widths = np.array([table.shape[-1] for _, table in factors])
    owners = np.repeat(np.arange(len(names)), [table.size // table.shape[-1] for _, table in factors])
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(model.arrays["values"], np.cumsum(widths[owners]) - widths[owners])
    row = np.argmax(np.abs(sums - 1))
    _require(
        abs(sums[row] - 1) <= ROW_TOLERANCE,
        f"A row of the table of {names[owners[row]]!r} sums to {sums[row]:.7g}, not 1. "
        "Its own states are the last axis.",
    )
    if cycle := directed_cycle({names[scope[-1]]: [names[v] for v in scope[:-1]] for scope, _ in factors}):
        raise InvalidInputError(describe_cycle(cycle))


def _check_gaussian(model: ModelFile) -> None:
    means, diagonal, values = (_array(model, n, np.float64) for n in ("means", "diagonal", "off_diagonal"))
    edges = _array(model, "edges", np.int64, 2)
    sizes_agree = len(means) == len(diagonal) == len(model.variables) and edges.shape == (len(values), 2)
    _require(sizes_agree and not any(model.states), "The means and precision do not fit the variables.")
    _require_variables(edges, model)
    distinct = len(np.unique(np.sort(edges), axis=0)) == len(edges) and (edges[:, 0] != edges[:, 1]).all()
    _require(distinct, "The precision lists an entry twice.")
    _require(np.isfinite(np.r_[means, diagonal, values]).all(), "The means and precision must be finite.")


def _check_spectral(model: ModelFile) -> None:
    _check_states(model)
    for name in INDEX_ARRAYS + VALUE_ARRAYS:
        _array(model, name, np.int64 if name in INDEX_ARRAYS else np.float64)
    _require(is_sound(model), "The model's tensors are damaged, or do not fit its variables.")


_CHECKS = {
    "bayesian": _check_network,
    "markov": _check_factors,
    "gaussian": _check_gaussian,
    "spectral": _check_spectral,
}


def _usable(values: NDArray[np.float64]) -> bool:
    return bool(values.min(initial=0) >= 0 and values.max(initial=0) < inf)


def _array(model: ModelFile, name: str, dtype: type, axes: int = 1) -> NDArray[Any]:
    array = model.arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != axes:
        raise InvalidInputError(f"The array {name!r} is missing, or of the wrong type or shape.")
    return array


def _require_variables(indices: NDArray[np.int64], model: ModelFile) -> None:
    known = indices.min(initial=0) >= 0 and indices.max(initial=0) < len(model.variables)
    _require(known, "A factor or edge names a variable that is not in the model.")


def _require_names(names: Sequence[str], owner: str, what: str) -> None:
    if (name := repeated(names)) is not None:
        raise InvalidInputError(f"{owner} has the {what} {name!r} twice.")
    try:
        "".join(names).encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"{owner} has a {what} whose name is not valid Unicode.") from None


def _require(holds: bool | np.bool_, message: str) -> None:
    if not holds:
        raise InvalidInputError(message)
