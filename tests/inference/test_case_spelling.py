from tests.service.inputs import VOTES


def test_true_and_false_find_yes_and_no_in_cases_as_in_evidence(embedded):
    model = embedded.fit(VOTES, [("party", "crime")]).result()
    table = embedded.infer(model, cases={"crime": [True, False]}, variables="party").result().table
    for row, state in zip(table.to_pylist(), "yn", strict=True):
        single = embedded.infer(model, {"crime": state}).result()
        assert abs(row["party=democrat"] - single.marginals["party"]["democrat"]) < 1e-12
