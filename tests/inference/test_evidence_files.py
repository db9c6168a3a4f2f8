import gzip
import io
import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sepset import InvalidInputError, Model


def ask(lab, model, name, content, **options):
    content = content.encode() if isinstance(content, str) else content
    return lab.infer(model, lab.upload(io.BytesIO(content), name), **options).result()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.evid", "2 1 1 2 0"),
        ("a.evid", "2\n1 1\n2 0\n"),
        ("a.evid", "1\r\n2 1 1 2 0\r\n"),
        ("a.evid", "1 2 2 0 1 1"),
        ("a.uai.evid.gz", gzip.compress(b"2 1 1 2 0")),
        ("stream", "2 1 1 2 0"),
        ("a.json", '{"sprinkler": "off", "wet": true, "rain": null}'),
        ("a.json", '[{"sprinkler": ["off"], "wet": {"yes": 1, "no": 0}}]'),
        ("a.txt", '{"sprinkler": "off", "wet": "yes"}'.encode("utf-16")),
        ("a.csv", "sprinkler,wet\noff,yes\n"),
        ("a.csv", ",rain,sprinkler,wet\n0,,off,yes\n,,,\n"),
        ("a.csv", "variable,state\nsprinkler,off\nwet,yes\nrain,\n"),
        ("a.csv", "sprinkler,off\nwet,yes"),
        ("a.csv", "value,node,remarks\noff,sprinkler,broken\nyes,wet\n"),
        (
            "a.csv",
            "\ufeffMonday;;\r\n\r\nVariable;State;\r\nsprinkler; Off;\r\n;;\r\nwet;yes;\r\nrain;NA;\r\n",
        ),
    ],
)
def test_forms_of_the_same_evidence(embedded, lawn, name, content):
    assert ask(embedded, lawn, name, content).probability == pytest.approx(0.1584)


@pytest.mark.parametrize("content", ["0", "1\n0\n"])
def test_uai_evidence_of_nothing(embedded, lawn, content):
    assert ask(embedded, lawn, "a.evid", content).marginals["rain"]["yes"] == pytest.approx(0.2)


def test_several_uai_cases_are_a_table(embedded, lawn, tmp_path):
    # Without its line ends, this would also add up as one case of three pairs.
    (tmp_path / "a.evid").write_text("3\n1 2 0\n0\n0\n")
    (tmp_path / "b.evid").write_text("2\n1 2 0\n0\n")
    assert embedded.infer(lawn, cases=tmp_path / "a.evid").result().table.num_rows == 3
    table = embedded.infer(lawn, cases=tmp_path / "b.evid").result().table
    assert table["log_z"].to_pylist() == pytest.approx([math.log(0.44838), 0])


def test_numbers_with_a_decimal_comma(embedded):
    model = Model.gaussian({"x": 0, "y": 0}, [[1, 0], [0, 1]])
    for content in ("x;y\n1,5;2\n", "variable;value\nx;1,5\ny;2\n"):
        assert ask(embedded, model, "a.csv", content).means == {"x": 1.5, "y": 2}
    with pytest.raises(InvalidInputError, match="line 1: The comma"):
        ask(embedded, model, "a.csv", "x;1,500\ny;2\n")


def test_numbered_variables_need_a_header_where_both_layouts_fit(embedded):
    model = Model.from_factors({"0": 2, "1": 2}, {})
    with pytest.raises(InvalidInputError, match="header 'variable,state'"):
        ask(embedded, model, "a.csv", "0,1\n1,0\n")
    assert ask(embedded, model, "a.csv", "variable,state\n0,1\n1,0\n").marginals["0"]["1"] == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.evid", "", "is empty"),
        ("a.evid", "2 1 1 2", "not UAI evidence"),
        ("a.evid", "999999999999 1 1", "not UAI evidence"),
        ("a.evid", "1\n3 0", "line 2: there is no variable 3"),
        ("a.evid", "1 0 2", "no state 2"),
        ("a.evid", "2 0 0 0 1", "more than one state"),
        ("a.evid", "1\n0 -1", "line 2: '-1' is not a whole number"),
        ("a.evid", "2\n1 0 0\n1 0 1\n", "2 cases.*as `cases`"),
        ("a.json", '{"wet": "yes",\n}', "line [12]"),
        ("a.json", '{"wet": "yes", "wet": "no"}', "more than one value"),
        ("a.json", "[1, 2]", "should be a JSON object"),
        ("a.json", "[" * 100_000, "a.json"),
        ("a.csv", "wet\nyes\nno\n", "2 cases"),
        ("a.csv", "wet,rain,sprinklr\nyes,no,on\n", "nearest: 'sprinkler'"),
        ("a.csv", "sprinklr,off\nwet,yes\n", "sprinkler"),
        ("a.csv", "variable,state\nwet,yes\nrian,no\n", "line 3.*nearest: 'rain'"),
        ("a.csv", "variable,state\nwet,1,5\n", "line 2.*3 cells"),
        ("a.csv", "variable,state\n", "no rows"),
        ("a.csv", "wet,yes\nrain,no,yes\n", "line 2.*3 cells"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(embedded, lawn, name, content, message):
    with pytest.raises(InvalidInputError, match=message):
        ask(embedded, lawn, name, content)


WORDS = ["wet", "rain", "yes", "variable", "0", "1", "2", "1e999", *' \n,;"{}[]:#-\0é']


@pytest.mark.parametrize("name", ["a.evid", "a.json", "a.csv"])
@given(words=st.lists(st.sampled_from(WORDS), max_size=12))
def test_any_text_is_read_or_refused_clearly(embedded, lawn, name, words):
    with suppress(InvalidInputError):
        assert 0 < ask(embedded, lawn, name, "".join(words)).probability <= 1 + 1e-12
