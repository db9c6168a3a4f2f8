"""Models that a spec names."""

from collections.abc import Iterator

from sepset_engine.errors import InvalidInputError
from sepset_engine.gaussian_model import GaussianModel
from sepset_engine.model import Model
from sepset_worker.context import Context
from sepset_worker.messages.batching import BATCH_BYTES
from sepset_worker.models.reading import read_model


def load_model(dataset_id: str, context: Context) -> Model:
    if not dataset_id:
        raise InvalidInputError("The job needs a model: upload or fit one, and give its dataset_id.")
    source = context.sources[dataset_id]
    return context.cache.get(("model", dataset_id), lambda: read_model(source, context.control), _size)


def file_chunks(content: bytes) -> Iterator[bytes]:
    return (content[start : start + BATCH_BYTES] for start in range(0, len(content), BATCH_BYTES))


def _size(model: Model) -> int:
    own = model.distribution
    if isinstance(own, GaussianModel):
        return 100 * len(own.variables) + 24 * len(own.edges)
    return own.values.nbytes + 24 * len(own.scopes.values) + 70 * int((own.state_counts + 2).sum())
