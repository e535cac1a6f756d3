import pytest

from polypath.errors import TableError
from polypath.metrics.terms import TermList

TERMS = TermList()


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("Invasive Adenocarcinoma.", "carcinoma, adenocarcinoma"),
        ("no carcinoma", ""),
        ("benign colonic mucosa; negative for dysplasia and malignancy.", ""),
        ("one lymph node, negative for metastatic carcinoma (0/1).", ""),
        ("tubular adenoma, negative for high-grade dysplasia.", "adenoma"),
        ("negative for intestinal metaplasia, high grade dysplasia, or invasive carcinoma", ""),
        ("negative for granulomas, dysplasia, malignancy", ""),
        ("negative for\n    dysplasia and\n carcinoma", ""),
        ("no dysplasia, invasive carcinoma", "carcinoma"),
        ("no dysplasia or granuloma, metastatic melanoma", "metastasis, melanoma"),
        ("no dysplasia but a focus of carcinoma", "carcinoma"),
        ("no dysplasia - carcinoma", "carcinoma"),
        ("no dysplasia is seen and carcinoma is present", "carcinoma"),
        ("polyp (no dysplasia) and carcinoma", "carcinoma"),
        ("no lesion (1.5 cm sampled) or carcinoma", ""),
        ("carcinoma is not identified", ""),
        ("carcinoma - not identified", ""),
        ("dysplasia and carcinoma are not seen", ""),
        ("granulomas, dysplasia or invasive carcinoma are not seen", ""),
        ("adenoma, carcinoma not identified", "adenoma"),
        ("carcinoma, margins negative", "carcinoma"),
        ("carcinoma margins: negative", "carcinoma"),
        ("carcinoma lymphovascular invasion: not identified", "carcinoma"),
        ("carcinoma, necrosis absent", "carcinoma"),
        ("carcinoma (necrosis absent)", "carcinoma"),
        ("Carcinoma\nNecrosis: absent", "carcinoma"),
        ("Necrosis: no\nType: carcinoma", "carcinoma"),
        ("carcinoma: no", ""),
        ("ductal carcinoma in situ (dcis): not identified.", ""),
        ("ductal carcinoma in situ (DCIS): present", "carcinoma in situ"),
        ("invasive carcinoma and carcinoma in-situ", "carcinoma, carcinoma in situ"),
        ("chronic gastritis. - helicobacter pylori-like organisms are not identified", "inflammation"),
        ("a stain for H. pylori is negative", ""),
        ("triple negative carcinoma", "carcinoma"),
        ("no special type carcinoma", "carcinoma"),
        ("non-small cell carcinoma", "carcinoma"),
        ("non-Hodgkin lymphoma", "lymphoma"),
        ("non-dysplastic Barrett's mucosa", "intestinal metaplasia"),
        ("carcinoma cannot be excluded", "carcinoma"),
        ("cannot rule out carcinoma", "carcinoma"),
        ("carcinoma is not present at the deep margin", "carcinoma"),
        ("carcinoma does not reach the margin", "carcinoma"),
        ("carcinoma; margins free of carcinoma", "carcinoma"),
        ("scar, history of melanoma", ""),
        ("carcinoma-free margins", ""),
        ("", ""),
    ],
)
def test_a_finding_states_only_what_it_does_not_deny(text, stated):
    assert TERMS.stated(text) == set(filter(None, stated.split(", ")))


def test_severity_orders_findings():
    texts = ["normal mucosa; no carcinoma", "colitis", "tubular adenoma", "adenoma and carcinoma"]
    assert [TERMS.severity(TERMS.stated(text)) for text in texts] == [-1, 0, 1, 2]


def test_a_list_of_ones_own_replaces_the_default(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("Term;Severity;Synonyms\nKarzinom;Malignant;*karzinom, c++ (typ\n\n", encoding="utf-8")
    terms = TermList(path)
    assert terms.stated("Adenokarzinom") == terms.stated("C++ (typ 1)") == {"karzinom"}
    assert not terms.stated("carcinoma")


def test_every_fault_in_a_list_is_named(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("term,severity\ncyst,bad\n,benign\nulcer,benign\nulcer,malignant\n")
    with pytest.raises(TableError, match=r"row 2 has the severity 'bad'.*row 3 has no term.*row 5 defines 'ulcer'"):
        TermList(path)
