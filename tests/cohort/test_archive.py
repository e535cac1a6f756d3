import pytest

from polypath import build_cohort, read_cohort
from polypath.cohort.tables import read_table
from polypath.errors import TableError
from tests.cohort.files import slides, table

PATTERN = "{case}_{part}{block}"
REPORT = '"A. Colon, biopsy: Adenoma.\nB. Rectum, biopsy: Normal.\nC. Ileum, biopsy: Ileitis.\nSigned by Ann Roe"'


def build(folder, names, *reports, pattern=PATTERN):
    text = table(folder, *reports, name="reports.csv") if reports else None
    return build_cohort(slides(folder / "scans", *names), text, pattern=pattern, out=folder / "out/cohort.csv")


def summary(parts):
    return [(part.case, part.part, [slide.path.stem for slide in part.slides], part.finding) for part in parts]


def test_only_parts_with_both_text_and_slides_are_paired(tmp_path):
    names = ["S1_A10.svs", "S1_a2.svs", "S1_B1.isyntax", "S1_D1.svs", "S2_A1.svs", "control.svs"]
    header = "Accession No,Patient ID,Patient Name,Site,Final Diagnosis"
    built = build(tmp_path, names, header, f"s1,p1,Ann Roe,north,{REPORT}", f"S3,p3,,north,{REPORT}")
    assert summary(built.parts) == [("S1", "A", ["S1_a2", "S1_A10"], "Adenoma."), ("S1", "B", ["S1_B1"], "Normal.")]
    assert read_cohort(tmp_path / "out/cohort.csv") == built.parts
    assert (built.parts[0].patient, built.parts[0].extras) == ("p1", {"site": "north"})
    assert read_table(tmp_path / "out/cohort.csv")["slide"][2] == "../scans/S1_a2.svs"
    omitted = read_table(built.omissions_file)
    assert sorted(omitted["case"] + omitted["part"]) == ["", "S1C", "S1D", "S2A", "S3"]


def test_without_reports_it_is_a_table_of_new_cases(tmp_path):
    built = build(tmp_path, ["c1/1.h5", "c1/2.h5", "c2/1.h5"], pattern="{case}/*")
    assert summary(built.parts) == [("c1", "A", ["1", "2"], ""), ("c2", "A", ["1"], "")]
    assert list(read_table(tmp_path / "out/cohort.csv").columns) == ["case", "part", "slide"]
    assert not built.omissions_file.exists()


@pytest.mark.parametrize(
    ("names", "rows", "reason"),
    [
        (["S1_1A.svs"], [f"S1,{REPORT}"], "the report has parts A, B, C"),
        (["S1_B1.svs"], ['S1,"Colon, biopsy: Adenoma."'], "no letter"),
        (["S1_A1.svs", "S1_B1.svs"], ['S1,"Colon, biopsy: Adenoma."'], "no letter"),
        (["S1_A1.svs"], [f"S1,{REPORT}", "S1,A. Colon: Carcinoma."], "row 2, 3: these rows differ"),
        (["S1_A1.svs", "S1-A2.svs"], [f"S1,{REPORT}"], "may be incomplete without S1-A2.svs"),
        (["007_A1.svs"], [f"7,{REPORT}"], "no row for this case"),
    ],
)
def test_nothing_is_guessed(tmp_path, names, rows, reason):
    with pytest.raises(TableError, match=reason):
        build(tmp_path, names, "case,text", *rows)
    assert not (tmp_path / "out/cohort.csv").exists()


def test_a_picture_named_after_a_slide_is_not_a_slide(tmp_path):
    (part,) = build(tmp_path, ["S1_A1.svs", "S1_A1.jpg", "S1_A1_label.png", "S1_A2.png"]).parts
    assert [slide.path.name for slide in part.slides] == ["S1_A1.svs", "S1_A2.png"]


def test_a_lone_part_needs_no_letter(tmp_path):
    row = 'S1,"Colon, biopsy: Adenoma."'
    assert summary(build(tmp_path, ["S1_A1.svs"], "case,report", row, row).parts) == [
        ("S1", "A", ["S1_A1"], "Adenoma.")
    ]


def test_a_slide_list_pairs_with_text_by_part(tmp_path):
    slides(tmp_path, "x.svs", "y.svs")
    listed = table(tmp_path, "Case,Part,File,mpp,stain", "S1,01,x,0.5,HE", "S1,2,y.svs,,PAS", name="list.csv")
    text = table(tmp_path, "case,part,label,finding", "S1,1,Colon,Adenoma. Signed by Roe", "S1,2,Ileum,Normal.")
    first, second = build_cohort(listed, text, out=tmp_path / "out.xlsx").parts
    assert summary([first, second]) == [("S1", "1", ["x"], "Adenoma."), ("S1", "2", ["y"], "Normal.")]
    assert (first.label, first.slides[0].mpp, second.extras) == ("Colon", 0.5, {"stain": "PAS"})


def test_a_slide_list_and_reports_that_disagree_are_not_paired(tmp_path):
    listed = table(tmp_path, "case,part,slide,patient", "S1,A,x.svs,p1", "S1,B,y.svs,p1", name="list.csv")
    with pytest.raises(TableError, match="patient is 'p1' for the slide but 'p2'"):
        build_cohort(listed, table(tmp_path, "case,patient,text", f"S1,p2,{REPORT}"), out=tmp_path / "out.csv")


def test_a_slide_list_that_contradicts_itself_is_refused(tmp_path):
    listed = table(tmp_path, "case,part,slide,patient", "S1,A,x.svs,p1", "S1,B,y.svs,p2")
    with pytest.raises(TableError, match=r"y\.svs \(row 3\): patient is 'p2'"):
        build_cohort(listed, out=tmp_path / "out.csv")


def test_an_input_is_never_overwritten(tmp_path):
    text = table(tmp_path, "case,text", f"S1,{REPORT}")
    with pytest.raises(TableError, match="would be lost"):
        build_cohort(slides(tmp_path, "S1_A1.svs"), text, pattern=PATTERN, out=text)


def test_the_command_previews_and_lists_what_is_left_out(tmp_path, polypath_command):
    slides(tmp_path / "scans", "S1_A1.svs", "S1_B1.svs", "S1_D1.svs")
    table(tmp_path, "case,text", f"S1,{REPORT}", name="reports.csv")
    command = ["cohort", "scans", "reports.csv", "--pattern", PATTERN, "--out", "cohort.csv"]
    done = polypath_command(*command, cwd=tmp_path)
    assert done.returncode == 1
    assert "Rectum, biopsy" in done.stdout and "1 case, 2 parts, 2 slides" in done.stdout
    assert "part C" in done.stderr and "part D" in done.stderr
    (tmp_path / "scans/S1_D1.svs").rename(tmp_path / "scans/S1_C1.svs")
    assert polypath_command(*command, cwd=tmp_path).returncode == 0
    assert not (tmp_path / "cohort.omitted.csv").exists()
