"""What each kind of result holds, besides its table."""

from sepset.results.estimate import Estimate
from sepset.results.gamma import Gamma
from sepset.results.result import Result

WITH_GAMMA = (Estimate, Gamma)
WITH_GRAPH = (Estimate,)


def gamma_of(result: Result) -> Gamma:
    assert isinstance(result, WITH_GAMMA)
    return result if isinstance(result, Gamma) else result.gamma
