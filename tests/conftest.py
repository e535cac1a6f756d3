import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """Public slides and cohorts that are kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the public test data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def polypath_command():
    """Run `polypath` in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "polypath", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    from tests.model.tiny import tiny_language_model

    return tiny_language_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def feature_cohort(tmp_path_factory):
    from tests.model.tiny import write_cohort

    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture(scope="session")
def tiny_config(language_model):
    return {"language_model": language_model, "steps": 120, "batch_size": 8, "learning_rate": 0.002, "float32": True}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, feature_cohort, tiny_config):
    """The folder of a tiny model that has learnt `feature_cohort`."""
    import polypath

    folder = tmp_path_factory.mktemp("trained") / "model"
    polypath.train(feature_cohort, folder, config=tiny_config)
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test reads or fills the user's store of features, or reads their folder of models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYPATH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("POLYPATH_MODELS", raising=False)
        yield
