from importlib.util import find_spec

import pytest

import polypath


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_predictions_from_a_local_ray_cluster_are_those_of_a_plain_run(tmp_path, trained, feature_cohort):
    plain = polypath.predict(trained, feature_cohort, tmp_path / "plain.csv")
    polypath.predict(trained, feature_cohort, tmp_path / "ray.csv", ray="local")
    assert plain.prediction.nunique() > 1
    assert (tmp_path / "ray.csv").read_text() == (tmp_path / "plain.csv").read_text()
