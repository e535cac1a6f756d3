import pytest

from polypath.cohort.patterns import NamePattern
from polypath.errors import TableError

USUAL = "{case}_{part}{block}"


@pytest.mark.parametrize(
    ("pattern", "path", "ids"),
    [
        (USUAL, "/scans/S24-17_B2.svs", ("S24-17", "B")),
        (USUAL, "S24_017_AB12.ome.tiff", ("S24_017", "AB")),
        (USUAL, "S1_A1_HE.NDPI", ("S1", "A")),
        (USUAL, "S1_A1 - 2024-03-04 10.11.12.ndpi", ("S1", "A")),
        (USUAL, "S1_A.svs", ("S1", "A")),
        (USUAL, "S1_12C.svs", ("S1", "12")),
        (USUAL, "scans/S1_A1/level0.dcm", ("S1", "A")),
        (USUAL + ".svs", "é 1_A1.svs", ("é 1", "A")),
        ("{case}.{part}.{block}", "S1.A.2.svs", ("S1", "A")),
        ("{case}-{part}-{block}-{stain}", "S24-17-A-1-HE.svs", None),
        ("{case}{part}{block}", "S24-17B2.svs", ("S24-17", "B")),
        ("{patient}/{case}/{part}*", "x/p7/case1/A 1.svs", ("p7", "case1", "A")),
        ("{case}\\{case}_{part}", "c1/c1_2.svs", ("c1", "2")),
        ("{case}/*", "c1/1.svs", ("c1",)),
        (USUAL, "S1_12.svs", None),
        (USUAL, "control.svs", None),
        (USUAL, "S1_A1_L2.svs", None),
    ],
)
def test_a_name_gives_its_ids_or_is_refused(pattern, path, ids):
    if ids:
        assert tuple(NamePattern(pattern).read(path).values()) == ids
    else:
        with pytest.raises(ValueError, match="the name"):
            NamePattern(pattern).read(path)


def test_known_cases_settle_an_ambiguous_name():
    assert NamePattern(USUAL).read("S1_A1_L2.svs", {"s1"}) == {"case": "S1", "part": "A"}
    assert NamePattern(USUAL).read("S1_A1_L2.svs", {"s1_a1"}) == {"case": "S1_A1", "part": "L"}


@pytest.mark.parametrize("pattern", ["{part}{block}", "{case}_{part"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(TableError, match="needs"):
        NamePattern(pattern)
