import pytest

from tests.evaluation.cohorts import write_cohort


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """A cohort that no test changes."""
    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture
def small_cohort(tmp_path):
    return write_cohort(tmp_path, train=10, validation=0, test=10)
