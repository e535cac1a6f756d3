from polypath.cohort.parts import Part
from polypath.evaluation.reporting.cohort import add_cohort
from polypath.pages.document import Document


def test_a_tissue_is_rare_or_not_within_its_split_and_category(tmp_path):
    kinds = [("colon", 1)] * 300 + [("stapes", 1)] * 3 + [("prostate", 12)] * 2
    parts = [Part("1", "A", (None,) * slides, label, split="train") for label, slides in kinds]
    document = Document("", "")
    add_cohort(document, parts, [None] * len(parts))
    page = document.write(tmp_path).read_text(encoding="utf-8")
    figure = (tmp_path / "figures/cohort_tissues.svg").read_text(encoding="utf-8")
    assert all("prostate" in text and "stapes" not in text for text in (page, figure))
