import openpyxl
import pandas as pd
import pytest

from polypath import read_cohort
from polypath.cohort.leaks import refuse_leaks
from polypath.cohort.parts import Part, SlideSource
from polypath.errors import TableError
from tests.cohort.files import slides, table


def test_rows_gather_into_parts(tmp_path):
    path = table(
        tmp_path,
        "Patient ID;Case No.;Part;Slide;Label;Finding;Split;MPP;Features;Regions;Stain",
        "p1;c1;A;a1.svs;colon, biopsy;adenoma;Val;0,25;f/a1.h5;a1.geojson;HE",
        ";c1;B;b1.svs;rectum, biopsy;NA;;NA;;;",
        ";c1;A;a2.svs;;;;;;;PAS",
    )
    first = SlideSource(tmp_path / "a1.svs", 0.25, tmp_path / "f/a1.h5", tmp_path / "a1.geojson")
    second, third = SlideSource(tmp_path / "a2.svs"), SlideSource(tmp_path / "b1.svs")
    assert read_cohort(path) == [
        Part("c1", "A", (first, second), "colon, biopsy", "adenoma", "p1", "validation", {"stain": "HE; PAS"}),
        Part("c1", "B", (third,), "rectum, biopsy", "", "p1", "", {"stain": ""}),
    ]


def test_ids_are_text(tmp_path):
    ids = ["007", "7", "1e5", "NA"]
    parts = read_cohort(table(tmp_path, "patient,case,part,slide", *(f"{i},{i},{i},{i}.svs" for i in ids)))
    assert [(part.patient, part.case, part.part) for part in parts] == [(i, i, i) for i in ids]


def test_blank_rows_repeated_rows_and_bare_names_are_read(tmp_path):
    slides(tmp_path, "S1.A.1.svs", "S1.A.2.svs")
    (part,) = read_cohort(table(tmp_path, "case,part,slide", "c,A,S1.A.1", ",,", "c,A,S1.A.1.svs", "", "c,A,S1.A.2"))
    assert [slide.path.name for slide in part.slides] == ["S1.A.1.svs", "S1.A.2.svs"]


@pytest.mark.parametrize(
    ("typed", "file"),
    [
        ("scans\\a.svs", "scans/a.svs"),
        (".\\Scans\\A.SVS", "scans/a.svs"),
        ("scans/a", "scans/a.svs"),
        ("scans/b", "scans/b.ome.tif"),
        ("scans/c", "scans/c.mrxs"),
        ("scans/dicom/", "scans/dicom"),
        ("scans/\xe9 1.svs", "scans/e\u0301 1.svs"),
        ("scans/missing.svs", "scans/missing.svs"),
    ],
)
def test_slides_are_found_as_people_name_them(tmp_path, monkeypatch, typed, file):
    slides(tmp_path / "scans", "a.svs", "a.geojson", "a.xml", "b.ome.tif", "c.mrxs", "c/0.dat", "dicom/0.dcm")
    slides(tmp_path / "scans", "e\u0301 1.svs")
    table(tmp_path, "case,part,slide", f"c,A,{typed}")
    monkeypatch.chdir(tmp_path / "scans")
    found = read_cohort("../cohort.csv")[0].slides[0].path
    assert found == tmp_path / file or found.samefile(tmp_path / file)


def test_every_problem_is_listed_at_once(tmp_path):
    slides(tmp_path, "twice.svs", "twice.ndpi")
    problems = {
        ",A,b.svs,x,,,": "case is empty",
        "c1,A,c.svs,other,,,": "finding is 'other' but row 2",
        "c1,B,d.svs,x,p2,,": "patient is 'p2' but row 2",
        "c1,a,e.svs,x,,,": "part is 'a' but row 2",
        "c1,A,a.svs,x,,,0.5": "it repeats the slide of row 2",
        "c1,A,f.svs,x,,test,": "split is 'test' but row 2",
        "c2,A,twice,x,,,": "slide 'twice' may be twice.ndpi or twice.svs",
        "c3,A,g.svs,x,,later,": "split is 'later'",
        "c4,A,h.svs,x,,,20X": "mpp is '20X'",
        "c5,A,i.svs,#NAME?,,,": "finding is #NAME?",
        "c6,A,j.svs,x,,,0,25": "cell 8 is under no column",
    }
    with pytest.raises(TableError) as error:
        read_cohort(table(tmp_path, "case,part,slide,finding,patient,split,mpp", "c1,A,a.svs,x,p1,train,", *problems))
    title, *lines = str(error.value).splitlines()
    assert f"cohort.csv has {len(problems)} problems" in title
    for number, (line, problem) in enumerate(zip(lines, problems.values(), strict=True), 3):
        assert f"row {number}: {problem}" in line


def test_a_failed_lookup_in_a_workbook_is_not_an_empty_patient(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["patient", "case", "part", "slide"])
    book.active.append(["#N/A", "c", "A", "a.svs"])
    book.save(tmp_path / "cohort.xlsx")
    with pytest.raises(TableError, match="row 2: patient is #N/A"):
        read_cohort(tmp_path / "cohort.xlsx")


def test_a_table_with_no_rows_is_refused(tmp_path):
    with pytest.raises(TableError, match="no rows"):
        read_cohort(table(tmp_path, "case,part,slide"))


def test_a_data_frame_is_refused_as_it_has_no_folder():
    with pytest.raises(TableError, match="Save it, and give its path"):
        read_cohort(pd.DataFrame([{"case": "c", "part": "A", "slide": "a.svs"}]))


def test_the_public_cohort_reads_and_does_not_leak(public_data):
    parts = read_cohort(public_data / "tcga/cohort.csv")
    refuse_leaks(parts)
    assert len({part.patient for part in parts}) == 3663
    assert parts[0].extras["site"] == "06"
