"""Between the engine's models and the native format, which the client package defines."""

import numpy as np

from sepset import errors
from sepset.model_checks import check_model, factor_tables
from sepset.model_file import FitStatistics, ModelFile
from sepset_engine.errors import InvalidInputError
from sepset_engine.factor_model import FactorModel
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.model import Model, factor_model_of

_GAUSSIAN_ARRAYS = ("means", "diagonal", "edges", "off_diagonal")


def read_native(name: str, content: bytes) -> Model:
    try:
        file = ModelFile.from_bytes(content)
        check_model(file)
    except errors.InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error}") from None
    distribution: FactorModel | GaussianModel
    if file.kind == "gaussian":
        distribution = GaussianModel(file.variables, *(file.arrays[name] for name in _GAUSSIAN_ARRAYS))
    else:
        factors = factor_tables(file)
        scopes, tables = [scope for scope, _ in factors], [table for _, table in factors]
        distribution = factor_model_of(
            file.variables, file.states, scopes, tables, directed=file.kind == "bayesian"
        )
    return Model(distribution, {name: np.array(cuts, float) for name, cuts in file.bins.items()}, file.hidden)


def to_file(model: Model, statistics: FitStatistics | None = None) -> ModelFile:
    own = model.distribution
    states: tuple[tuple[str, ...], ...]
    if isinstance(own, GaussianModel):
        kind, states = "gaussian", ((),) * len(own.variables)
        arrays = {name: getattr(own, name) for name in _GAUSSIAN_ARRAYS}
    else:
        kind, states = "bayesian" if own.directed else "markov", own.states
        arrays = {"scope_offsets": own.scopes.offsets, "scopes": own.scopes.values, "values": own.values}
    bins = {name: tuple(cuts.tolist()) for name, cuts in model.bins.items()}
    return ModelFile(kind, own.variables, states, arrays, bins, model.hidden, statistics)
