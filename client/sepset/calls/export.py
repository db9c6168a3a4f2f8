from sepset.job import Job
from sepset.results.export import Export
from sepset.session import Session
from sepset.v1.datasets_pb2 import DatasetRef
from sepset.v1.export_pb2 import ExportSpec
from sepset.v1.jobs_pb2 import JobSpec

RESULT = Export
FORMATS = {
    ".sepset": ExportSpec.FORMAT_NATIVE,
    ".bif": ExportSpec.FORMAT_BIF,
    ".xmlbif": ExportSpec.FORMAT_XMLBIF,
    ".bifxml": ExportSpec.FORMAT_XMLBIF,
    ".xml": ExportSpec.FORMAT_XMLBIF,
    ".uai": ExportSpec.FORMAT_UAI,
}


def export(session: Session, dataset_id: str, suffix: str) -> Job[Export]:
    """Write a stored model in the format of one of the `FORMATS`."""
    return session.submit(
        JobSpec(export=ExportSpec(model=DatasetRef(dataset_id=dataset_id), format=FORMATS[suffix]))
    )
