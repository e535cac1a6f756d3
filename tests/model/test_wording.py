import pytest

from polypath.model.decoding import Candidate
from polypath.model.wording import affirmed, statements
from polypath.model.writing import _fault, agree


def test_a_finding_is_cut_into_statements():
    finding = "carcinoma, 2.5 cm. - high-grade dysplasia; no h. pylori.\n- margins clear"
    assert statements(finding) == ["carcinoma, 2.5 cm.", "high-grade dysplasia", "no h. pylori.", "margins clear"]


@pytest.mark.parametrize("finding", ["Negative for\ncarcinoma.", "Carcinoma - not identified.", "1. No carcinoma."])
def test_no_cut_turns_a_denial_into_a_statement(finding):
    (statement,) = statements(finding)
    assert "carcinoma" not in affirmed(statement)


def test_a_denied_word_is_not_affirmed():
    words = affirmed("Tubular adenoma; negative for carcinoma.")
    assert "adenoma" in words
    assert "carcinoma" not in words


def test_findings_agree_by_diagnosis_not_by_wording():
    assert agree("renal cell carcinoma, clear cell type.", "clear cell renal cell carcinoma.")
    assert not agree("papillary renal cell carcinoma.", "clear cell renal cell carcinoma.")
    assert not agree("no carcinoma.", "carcinoma.")


@pytest.mark.parametrize(
    ("text", "finished", "fault"),
    [("adenoma with", False, "cut off"), ("", True, "empty"), ("no tumor; " * 5, True, "looping")],
)
def test_a_broken_text_is_flagged(text, finished, fault):
    assert fault in _fault(text, Candidate(finished=finished))


@pytest.mark.parametrize("text", ["gleason 3+3=6, 3/3 cores.", "grade iii/iii; 10000 cells; 1/1/1/1", "pt1111"])
def test_repeats_that_reports_really_have_are_no_loop(text):
    assert _fault(text, Candidate(finished=True)) is None
