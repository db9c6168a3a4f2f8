from sepset.latent import hmm
from tests.service.inputs import chain


def test_a_spectral_model_stands_for_its_graph(embedded, tmp_path):
    model = embedded.fit(chain(2000, 4), hmm(range(4))).result()
    model.save(tmp_path / "model.sepset")
    for given in (model, tmp_path / "model.sepset"):
        assert embedded.separation(given, "0", "3", given="h1").result().separated
        assert not embedded.separation(given, "0", "3", given="1").result().separated
        # Four emissions and three transitions, each a 2 × 2 table.
        assert embedded.triangulate(given).result().total_size == 7 * 4
