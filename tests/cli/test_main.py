import pytest
from typer.testing import CliRunner

import polypath
from polypath.cli.main import app


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"polypath {polypath.__version__}\n"


def test_no_command_is_described_by_half_a_sentence():
    listed = CliRunner().invoke(app, ["-h"], terminal_width=60).stdout.partition("Commands:")[2]
    assert "experiment" in listed and "..." not in listed


@pytest.mark.parametrize("name", polypath.__all__)
def test_a_public_name_loads_and_has_a_docstring(name):
    assert getattr(polypath, name).__doc__


def test_a_fault_of_the_file_system_is_one_plain_line(polypath_command, tmp_path):
    (tmp_path / "cohort.csv").write_text("case,part,slide\n1,A,a.svs\n")
    result = polypath_command("split", "cohort.csv", "--out", "cohort.csv/new/split.csv", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: cohort.csv")
    assert "Errno" not in result.stderr
