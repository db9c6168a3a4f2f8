"""The bnlearn networks and the UAI 2014 instances, each within 1 GB."""

import csv
import gzip
import json
import math

import pytest
from numpy.testing import assert_allclose

import sepset
from sepset_store.limits import Limits
from sepset_worker import embedded
from tests.reference_data import reference

LIGHT = "asia sachs child insurance alarm hailfinder hepar2 win95pts water mildew andes pigs pathfinder"
HEAVY = "barley diabetes link munin1 munin2 munin3 munin4 munin"
INSTANCES = """Grids_12 Grids_11 Grids_14 Promedus_24 Promedus_13 Promedus_11 Pedigree_11 linkage_21
linkage_24 DBN_11 CSP_12 CSP_13 Segmentation_11 ObjectDetection_74 Alchemy_11"""


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.setattr(embedded, "Limits", lambda: Limits(job_memory=10**9))
    with sepset.connect("embedded") as client:
        yield client


def read(path):
    return gzip.decompress(reference(path).read_bytes()).decode()


@pytest.mark.parametrize("name", [*LIGHT.split(), *HEAVY.split()])
def test_networks(lab, name):
    model = lab.upload(reference(f"networks/{name}.bif.gz"))
    cases = json.loads(read(f"networks/answers/{name}.json.gz"))
    for case in cases[: 1 if name in HEAVY.split() else None]:
        answer = lab.infer(model, case["evidence"]).result()
        assert answer.log_z == pytest.approx(case["ln_p_evidence"], abs=1e-6)
        found = [share for variable in case["marginals"] for share in answer.marginals[variable].values()]
        assert_allclose(found, [share for run in case["marginals"].values() for share in run], atol=1e-6)
        mode = lab.infer(model, case["evidence"], "map").result()
        scored = lab.infer(model, mode.assignment, "probability").result()
        assert (mode.log_value, scored.log_z) == pytest.approx([case["ln_p_map"]] * 2, abs=1e-6)
        assert case["evidence"].items() <= mode.assignment.items()


@pytest.mark.parametrize("name", INSTANCES.split())
def test_uai_instances(lab, name, tmp_path):
    model, evidence = reference(f"uai/{name}.uai.gz"), reference(f"uai/{name}.uai.evid.gz")
    rows = csv.DictReader(reference("uai/reference.csv").read_text().splitlines())
    known = next(row for row in rows if row["instance"] == name)
    answer = lab.infer(model, evidence).result()
    for kind, tolerance in ("PR", {"rtol": 5e-6}), ("MAR", {"atol": 1e-6, "rtol": 0}):
        answer.save(tmp_path / f"ours.{kind}")
        ours, published = (
            (tmp_path / f"ours.{kind}").read_text().split(),
            read(f"uai/{name}.uai.{kind}.gz").split(),
        )
        assert_allclose(list(map(float, ours[1:])), list(map(float, published[1:])), **tolerance)
    assert answer.log_z / math.log(10) == pytest.approx(float(known["log10_z"]), abs=1e-8)
    mode = lab.infer(model, evidence, "map").result()
    assert mode.log_value / math.log(10) == pytest.approx(float(known["log10_map_value"]), abs=1e-8)
