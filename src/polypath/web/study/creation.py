"""`polypath study create`: a cohort and its predictions -> a study."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part
from polypath.cohort.tables import counted, listing
from polypath.errors import StudyError
from polypath.evaluation.predictions import Predictions, read_predictions
from polypath.files import StrPath
from polypath.web.defaults import COMMON_TISSUES, STUDY_PARTS
from polypath.web.study.blinding import disguise, shuffled
from polypath.web.study.sampling import sample_parts
from polypath.web.study.serving import study_links
from polypath.web.study.store import ORIGINAL, OWNER, SEVERITIES, SampledPart, write_study
from polypath.web.tiles import unreadable

log = logging.getLogger(__name__)

_Texts = dict[tuple[str, str], dict[str, str]]  # by case and part, then by method


def create_study(
    cohort: StrPath,
    predictions: Predictions,
    out: StrPath,
    *,
    raters: Iterable[str],
    parts: int = STUDY_PARTS,
    categories: Iterable[str] = (),
    common: Iterable[str] = COMMON_TISSUES,
    seed: int = 0,
) -> dict[str, str]:
    """Sample predicted parts into the new study file `out`, and give each rater's link by name, then the owner's.

    `categories` limits the sample, for example to ["P2-5"]; `common` names the tissues that fill half of it.
    """
    if Path(out).exists():
        raise StudyError(f"{out} exists, and may hold ratings. Name a new file for the study, or delete this one.")
    if parts < 1:
        raise StudyError(f"A study cannot have {parts} parts. Ask for 1 or more.")
    names = _rater_names(_listed(raters))
    known = read_cohort(cohort)
    texts = _predicted_texts(predictions, known, cohort)
    chosen = sample_parts(_ratable(known, texts, cohort), parts, _listed(categories), _listed(common), seed)
    sample = [_sampled(part, texts[part.case, part.part]) for part in chosen]
    _check_severities(sample, cohort)
    _check_slides(sample)
    write_study(Path(out), sample, {name: shuffled(sample) for name in names})
    return study_links(out)


def _listed(names: Iterable[str]) -> list[str]:
    return [name.strip() for name in ([names] if isinstance(names, str) else names) if name.strip()]


def _rater_names(names: list[str]) -> list[str]:
    if not names:
        raise StudyError("A study needs raters. Name each one with --rater.")
    if len({OWNER, *map(str.casefold, names)}) <= len(names):
        raise StudyError(f"Each rater needs a name of their own, other than {OWNER!r}; these are {', '.join(names)}.")
    return names


def _predicted_texts(files: Predictions, known: Sequence[Part], cohort: StrPath) -> _Texts:
    findings = {(part.case, part.part): part.finding for part in known}
    texts: _Texts = defaultdict(dict)
    strangers = {}
    for row in read_predictions(files).to_dict("records"):
        key = row["case"], row["part"]
        texts[key][row["method"]] = row["prediction"]
        if row["method"].lower() == ORIGINAL:
            raise StudyError(f"The predictions have a method {ORIGINAL!r}, as the report's text is called. Rename it.")
        if key not in findings:
            strangers[key] = "is not in the cohort"
        elif row["reference"] and disguise(row["reference"]) != disguise(findings[key]):
            strangers[key] = "has another finding in the cohort than its reference"
    if strangers:
        lines = [f"case {case}, part {part} {fault}" for (case, part), fault in strangers.items()]
        raise StudyError(
            listing(f"The predictions do not fit {cohort}. Give the table that they were made from:", lines)
        )
    return dict(texts)


def _ratable(known: Sequence[Part], texts: _Texts, cohort: StrPath) -> list[Part]:
    """The test parts with an original text, and a row from every method. An empty row is a declined part."""
    methods = {method for written in texts.values() for method in written}
    predicted = [part for part in known if (part.case, part.part) in texts]
    complete = [part for part in predicted if texts[part.case, part.part].keys() == methods]
    ratable = [part for part in complete if disguise(part.finding)]
    if not ratable:
        lack = "a finding to compare with" if complete else f"a prediction from each of {', '.join(sorted(methods))}"
        raise StudyError(f"No predicted part of {cohort} has {lack}. Predict the same reported parts with each method.")
    # A model has seen the findings of the other splits, or was chosen by them.
    held_out = [part for part in ratable if part.split == "test"] or ratable
    if any(part.split not in ("", "test") for part in held_out):
        log.warning("No predicted part is in the test split, so the ratings may flatter the methods.")
    for count, lack in [
        (len(predicted) - len(complete), "some method has no row"),
        (len(complete) - len(ratable), "the cohort has no finding"),
        (len(ratable) - len(held_out), "the split is not test"),
    ]:
        if count:
            log.warning("Left out %s for which %s.", counted(count, "part"), lack)
    return held_out


def _sampled(part: Part, predicted: dict[str, str]) -> SampledPart:
    texts = {ORIGINAL: part.finding, **predicted}
    severity = part.extras.get("severity", "").lower()
    return SampledPart(part, severity, texts, {method: disguise(text) for method, text in texts.items()})


def _check_severities(sample: Sequence[SampledPart], cohort: StrPath) -> None:
    lines = [f"{each.part.name}: {each.severity!r}" for each in sample if each.severity not in ("", *SEVERITIES)]
    if lines:
        raise StudyError(listing(f"{cohort}: a severity must be {', '.join(SEVERITIES)} or empty, but is:", lines))


def _check_slides(sample: Sequence[SampledPart]) -> None:
    faults = []
    for each in sample:
        reasons = list(unreadable(each.part.slides).values())
        # A broken slide is one reason to decline, and dropping that part would flatter the method.
        if len(reasons) < len(each.part.slides) and not all(each.shown.values()):
            for reason in reasons:
                log.warning("Raters will see this slide of a declined part marked as unreadable: %s", reason)
        else:
            faults += reasons
    if faults:
        raise StudyError(listing("Raters need each sampled slide's own file, not its features. Mend these:", faults))
