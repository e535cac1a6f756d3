import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.evaluation.cohorts import Reader, write_cohort


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """A cohort that no test changes."""
    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture
def small_cohort(tmp_path):
    return write_cohort(tmp_path, train=10, validation=0, test=10)


@pytest.fixture
def models(monkeypatch):
    """Puts stand-ins where models are trained and loaded, and gives them by the name of their folder."""
    made = {}

    def load(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        name = Path(folder).name
        recipe = "paper" if name == "polypath-paper" else "default"
        return made.setdefault(name, Reader(single_slide=name == "single-slide", recipe=recipe))

    monkeypatch.setitem(sys.modules, "polypath.model.model", SimpleNamespace(load=load))
    monkeypatch.setitem(sys.modules, "polypath.training.train", SimpleNamespace(train=lambda _, out, **__: load(out)))
    return made
