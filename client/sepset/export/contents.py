"""What each kind of result holds, besides its table."""

from sepset.model import Model
from sepset.results.estimate import Estimate
from sepset.results.gamma import Gamma
from sepset.results.result import Result
from sepset.results.triangulation import Triangulation

WITH_GAMMA = (Estimate, Gamma)
WITH_GRAPH = (Estimate, Model, Triangulation)


def gamma_of(result: Result) -> Gamma:
    assert isinstance(result, WITH_GAMMA)
    return result if isinstance(result, Gamma) else result.gamma
