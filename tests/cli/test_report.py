import json
import subprocess
import sys

from tests.model.tiny import BENIGN, LABEL, MALIGNANT, write_slide


def test_help_imports_nothing_heavy():
    code = "import sys, polypath.cli.main; print(*{'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_report_prints_json_and_writes_the_evidence(trained, tmp_path, polypath_command):
    slide = write_slide(tmp_path / "a.h5", lesion=1)
    extras = "--json", "--html", tmp_path / "a.html", "--geojson", tmp_path / "qupath"
    draft = json.loads(polypath_command("report", trained, slide, "--label", LABEL, *extras, check=True).stdout)
    assert [draft[key] for key in ("label", "finding", "patches", "warnings")] == [LABEL, MALIGNANT, 6, []]
    assert "research" in draft["notice"]
    assert MALIGNANT in (tmp_path / "a.html").read_text()
    assert len(list((tmp_path / "qupath").glob("*.geojson"))) == 1


def test_a_case_is_written_as_a_lab_does_and_a_lost_slide_fails_it(trained, tmp_path, polypath_command):
    write_slide(tmp_path / "a.h5", lesion=1)
    write_slide(tmp_path / "b.h5", seed=1)
    rows = [f'S1,{part},{part.lower()}.h5,"{LABEL}"' for part in "BAC"]
    (tmp_path / "case.csv").write_text("\n".join(["case,part,slide,label", *rows]))
    run = polypath_command("report", trained, tmp_path / "case.csv")
    first, second, third, notice = (line for line in run.stdout.splitlines() if not line.startswith(" "))
    assert (first, second) == (f"A. Colon, biopsy: {MALIGNANT}", f"B. Colon, biopsy: {BENIGN}")
    assert third.startswith("C. Colon, biopsy: Not drafted.")
    assert "research" in notice
    assert run.returncode == 1
    assert "c.h5" in run.stderr
