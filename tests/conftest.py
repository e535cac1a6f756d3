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
