"""Small things that every method does with drafts."""

from polypath.cohort.parts import Part
from polypath.model.draft import Draft

NO_TISSUE = "None of its slides has tissue."


def written(draft: Draft) -> str:
    """Give what the model wrote, whether or not it stood by it."""
    return draft.finding or draft.withheld or ""


def plain_draft(part: Part, finding: str | None, *, label: str | None = None, reason: str | None = None) -> Draft:
    """Make a draft that is only a text, or only the reason why there is none."""
    slides = [slide.path for slide in part.slides]
    label = part.label if label is None else label
    return Draft(case=part.case, part=part.part, label=label, finding=finding, reason=reason, slides=slides, patches=0)


def whole_text(label: str, finding: str) -> str:
    """Join a label and a finding, as they are scored when a method writes both."""
    return f"{label}: {finding}"
