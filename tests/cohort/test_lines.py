import pytest

from polypath.cohort.reports.parsing import parse_part
from polypath.metrics.terms import TermList
from polypath.web.study.blinding import disguise

CHECKLIST = "Melanoma, Breslow 1.2 mm\nUlceration: no\nMargins involved"


def finding(text):
    return parse_part(text, "skin, excision").finding


def test_a_statement_on_each_line_keeps_its_meaning_everywhere():
    assert finding(CHECKLIST) == "Melanoma, Breslow 1.2 mm - Ulceration: no - Margins involved"
    assert finding("ULCERATION: NO\nMARGINS: INVOLVED") == "ULCERATION: NO - MARGINS: INVOLVED"
    assert disguise(CHECKLIST).lower() == "melanoma, breslow 1.2 mm. ulceration: no. margins involved."
    assert TermList().stated(CHECKLIST) == TermList().stated(finding(CHECKLIST)) == {"melanoma"}
    assert TermList().stated("No dysplasia\nTubular adenoma") == {"adenoma"}


@pytest.mark.parametrize(
    "text",
    [
        "Gastritis, negative for\nHelicobacter pylori.",
        "Gastritis with no definite\nHelicobacter pylori.",
        "Chronic active gastritis of the antrum, with very many\nHelicobacter pylori.",
        "INVASIVE DUCTAL\nCARCINOMA, GRADE 2.",
        "Tubular adenoma.\nNo carcinoma.",
    ],
)
def test_a_wrapped_line_runs_on(text):
    assert finding(text) == text.replace("\n", " ")


@pytest.mark.parametrize("text", ["HSIL, HPV 16/18/45 positive.", "LSIL, positive for HPV types 6/11/16."])
def test_a_list_of_types_is_no_date(text):
    assert finding(text) == text
