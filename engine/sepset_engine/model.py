"""Any model that can be stored and queried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sepset_engine.arrays import Floats, Ragged, offsets_of
from sepset_engine.factor_model import FactorModel
from sepset_engine.gaussian_model import GaussianModel


@dataclass(frozen=True, eq=False)
class Model:
    """`bins` has the ascending cut points of each continuous column that was made discrete.

    A value x is in state `searchsorted(cuts, x)`, so each bin includes its upper end.
    `hidden` names the variables that had no column when the model was fitted.
    """

    distribution: FactorModel | GaussianModel
    bins: Mapping[str, Floats] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()


def factor_model_of(
    variables: tuple[str, ...],
    states: tuple[tuple[str, ...], ...],
    scopes: Sequence[Sequence[int]],
    tables: Sequence[Floats],
    *,
    directed: bool = False,
) -> FactorModel:
    offsets = offsets_of(np.array([table.size for table in tables], np.int64))
    values = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
    return FactorModel(variables, states, Ragged.of(scopes), offsets, values, directed)
