import numpy as np
import pytest
from scipy import stats

import lrejax
from lrejax.report.rootcause_noise import write_noise_report
from lrejax.rootcause.noise import NoiseStudy, Scores, noise_study

TWO = Scores([0.45, 0.55], [[0.6], [0.4]], [[0.5]], [0.9])


def test_two_features_swap_as_often_as_the_normal_law_says(tmp_path):
    study = noise_study(TWO, [1], levels=(4, 4), trials=20_000)
    # With one cause of two, the distance is 1 when the other feature leads, and otherwise 0.
    np.testing.assert_allclose(study.data[0], stats.norm.cdf(-0.1 / (2**0.5 * study.noises)), atol=0.01)
    np.testing.assert_allclose(
        study.knowledge[:2, 0], stats.norm.cdf(0.2 / (2**0.5 * study.biases[:2])), atol=0.01
    )
    assert (study.distance("data"), study.distance("knowledge")) == (0, 1)
    write_noise_report(study, ["bore"], tmp_path / "noise.html")
    assert "not confirmed" in (tmp_path / "noise.html").read_text()


def test_the_papers_table_of_distances():
    ranks = {"knowledge": [1, 8, 2, 3], "data": [1, 5, 3, 9], "hybrid": [1, 6, 3, 5]}
    study = NoiseStudy(*[None] * 5, {name: np.array(row) for name, row in ranks.items()}, {})
    assert list(map(study.distance, ranks)) == pytest.approx([6.16, 5.83, 4.12], abs=0.005)


def test_shares_and_claims_on_a_known_map():
    biases, noises, ones = np.array([0.1, 0.3]), np.array([0.05, 0.15]), np.ones((2, 2))
    hybrid = np.tile([[0.5, 1.5], [2.5, 1.5]], (11, 1, 1))
    study = NoiseStudy(biases, noises, ones, 2 * ones, hybrid, {}, {})
    shares = {region: [share[5] for share in study.shares(region)] for region in ("Ω1", "Ω3", "Ω4")}
    assert shares == {"Ω1": [1, 1], "Ω3": [0, 1], "Ω4": [0, 0]}
    assert [claim.confirmed for claim in study.claims()] == [False, False, False]


def test_bad_scores_are_refused():
    with pytest.raises(lrejax.InputError, match="from 0 to 1"):
        noise_study(TWO._replace(data=[0.5, 2]), [0])
    with pytest.raises(lrejax.InputError, match="different features"):
        noise_study(TWO, [0, 0])
