"""Sampling parts, and making a study of them."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import polypath
from polypath.cohort.parts import Part, SlideSource, category
from polypath.errors import StudyError
from polypath.web.defaults import COMMON_TISSUES
from polypath.web.study.sampling import sample_parts

COMMON = ("Sigmoid colon, biopsy", "rectum, polypectomy", "skin, shave", "Uterine cervix, LEEP")
OTHERS = ("cervical lymph node, excision", "foreskin, circumcision")


def pool(labels=COMMON + OTHERS):
    shapes = [(label, slides) for label in labels for slides in (1, 3, 7, 12) for _ in range(10)]
    return [Part(str(i), "A", (SlideSource(Path("x")),) * n, label) for i, (label, n) in enumerate(shapes)]


def test_the_sample_is_even_in_tissues_and_categories():
    sample = sample_parts(pool(), 40, (), COMMON_TISSUES, seed=0)
    assert list(Counter((part.label in COMMON, category(len(part.slides))) for part in sample).values()) == [5] * 8


def test_the_sample_follows_the_seed_and_not_the_order_of_rows():
    first = sample_parts(pool(), 10, ["p2-5"], COMMON_TISSUES, seed=1)
    assert {len(part.slides) for part in first} == {3}
    assert first == sample_parts(pool()[::-1], 10, ["P2-5"], COMMON_TISSUES, seed=1)
    assert first != sample_parts(pool(), 10, ["P2-5"], COMMON_TISSUES, seed=2)


def test_common_tissues_can_be_named():
    assert sum("foreskin" in part.label for part in sample_parts(pool(), 20, (), ["Foreskin, lung"], seed=0)) == 10


def test_a_short_group_is_made_up_with_a_warning(caplog):
    assert len(sample_parts(pool(COMMON), 20, (), COMMON_TISSUES, seed=0)) == 20
    assert "Too few parts are of other tissues" in caplog.text


def create(archive, **options):
    options = {"raters": ["one"], **options}
    polypath.create_study(archive / "cohort.csv", archive / "predictions.csv", archive / "new.sqlite", **options)
    return polypath.read_ratings(archive / "new.sqlite")


def change(path, edit):
    edit(pd.read_csv(path, keep_default_na=False)).to_csv(path, index=False)


def test_a_declined_part_stays_and_severity_comes_from_its_column(archive):
    change(archive / "cohort.csv", lambda table: table.assign(Severity=["Significant"] * 2 + ["mild", "", "", ""]))
    ratings = create(archive)
    assert len(ratings) == 9
    assert ratings[ratings.declined][["case", "method", "text"]].values.tolist() == [["S24-adenoma", "rival-model", ""]]
    severities = {"S24-melanoma": "significant", "S24-adenoma": "mild", "S24-gastritis": ""}
    assert dict(zip(ratings.case, ratings.severity, strict=True)) == severities


def test_a_broken_slide_is_refused_unless_its_part_was_declined(archive, caplog):
    (archive / "slides/S24-adenoma-1.svs").write_bytes(b"junk")
    assert create(archive).case.nunique() == 3
    assert "S24-adenoma-1.svs" in caplog.text
    (archive / "new.sqlite").unlink()
    (archive / "slides/S24-melanoma-2.svs").write_bytes(b"junk")
    with pytest.raises(StudyError, match=r"S24-melanoma-2\.svs"):
        create(archive)


def test_parts_that_a_model_was_trained_on_are_left_out_aloud(archive, caplog):
    change(archive / "cohort.csv", lambda table: table.assign(split=sorted(["test", "train", "validation"] * 2)))
    assert set(create(archive).case) == {"S24-melanoma"}
    assert "Left out 2 parts for which the split is not test" in caplog.text


def test_a_part_that_one_method_lacks_is_left_out_aloud(archive, caplog):
    change(archive / "predictions.csv", lambda table: table[1:])
    assert create(archive).case.nunique() == 2
    assert "Left out 1 part for which some method has no row" in caplog.text


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("cohort.csv", lambda table: table[2:], "S24-melanoma, part A is not in the cohort"),
        ("cohort.csv", lambda table: table.assign(finding="other"), "another finding"),
        ("cohort.csv", lambda table: table.assign(severity="bad"), "normal, mild, significant"),
        ("predictions.csv", lambda table: table.replace("rival-model", "Original"), "Rename it"),
        ("predictions.csv", lambda table: table.iloc[[0, 3]], "a prediction from each"),
    ],
)
def test_tables_that_do_not_fit_are_refused(archive, file, edit, message):
    change(archive / file, edit)
    with pytest.raises(StudyError, match=message):
        create(archive)
    assert not (archive / "new.sqlite").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"raters": []}, "needs raters"),
        ({"raters": ["a", "A"]}, "name of their own"),
        ({"raters": ["Owner"]}, "name of their own"),
        ({"parts": 0}, "1 or more"),
        ({"categories": "P3"}, "no category P3"),
        ({"categories": ["P10+"]}, "among P2-5"),
    ],
)
def test_bad_options_are_refused(archive, options, message):
    with pytest.raises(StudyError, match=message):
        create(archive, **options)


def test_the_command_prints_private_links_and_never_replaces_a_study(archive, polypath_command):
    arguments = "study create cohort.csv predictions.csv --out new.sqlite --rater one --rater two --parts 2"
    result = polypath_command(*arguments.split(), cwd=archive)
    links = dict(line.split() for line in result.stdout.splitlines())
    assert result.returncode == 0
    assert links == polypath.study_links(archive / "new.sqlite")
    assert list(links) == ["one", "two", "owner"] and len(set(links.values())) == 3
    assert (archive / "new.sqlite").stat().st_mode & 0o077 == 0
    with pytest.raises(StudyError, match="may hold ratings"):
        create(archive)
