import pytest
from typer.testing import CliRunner

import polypath
from polypath.cli.main import _describe, app


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"polypath {polypath.__version__}\n"


def test_no_command_is_described_by_half_a_sentence():
    listed = CliRunner().invoke(app, ["-h"], terminal_width=60).stdout.partition("Commands:")[2]
    assert "experiment" in listed and "..." not in listed


@pytest.mark.parametrize("name", polypath.__all__)
def test_a_public_name_loads_and_has_a_docstring(name):
    assert getattr(polypath, name).__doc__


def test_a_fault_of_the_file_system_is_one_plain_line():
    assert _describe(PermissionError(13, "Permission denied", "out.csv")) == "out.csv: Permission denied."
