"""What the numbers mean, in plain words: above all, whether the slides add anything."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from polypath.cohort.tables import counted
from polypath.evaluation.methods.catalogue import MULTI_SLIDE, SINGLE_SLIDE, family
from polypath.evaluation.scoring.evaluation import Evaluation
from polypath.evaluation.scoring.groups import ALL, MULTI
from polypath.evaluation.scoring.scores import WRITTEN
from polypath.metrics.statistics import Estimate

FEWEST_PATIENTS = 10  # below this a bootstrap interval is too narrow to judge by


class Verdict(NamedTuple):
    """A conclusion. A warning is one that a reader must not miss."""

    text: str
    warning: bool = False


def verdicts(evaluation: Evaluation) -> list[Verdict]:
    """Judge the methods by the 95% intervals of their paired differences in ROUGE-L."""
    if (patients := evaluation.scored.parts["person"].nunique()) < FEWEST_PATIENTS:
        judged = [Verdict(f"With {counted(patients, 'patient')}, no method can be said to beat another.", True)]
    else:
        judged = [*_on_slides(evaluation), *_on_single_slide(evaluation)]
    return [*judged, *_on_texts(evaluation)]


def _on_slides(evaluation: Evaluation) -> Iterator[Verdict]:
    own = [method for method in evaluation.systems if family(method) not in (*SINGLE_SLIDE, "zero-shot")]
    for method in own or evaluation.systems[:1]:
        # `shuffled` is one model's own control, and says nothing of a second model.
        controls = ["label-only", "shuffled"] if method == evaluation.lead else ["label-only"]
        leads = _leads(evaluation, method, controls, ALL)
        failed = [control for control, lead in leads.items() if not lead.low > 0]
        if not leads:
            yield Verdict(
                f"Nothing here shows that {method} uses the slides: a text chosen with no image can score well. "
                "Add a control, such as the predictions of `polypath predict --method label-only`.",
                True,
            )
        elif not failed and "shuffled" not in leads:  # a luckier text with no image could do that too
            yield Verdict(f"{method} beats a text chosen from the label alone. {_said(leads)}")
        elif not failed:
            yield Verdict(f"The slides add information: {method} does better with them than without. {_said(leads)}")
        elif failed == ["label-only"] and "shuffled" in leads:
            yield Verdict(
                f"{method} does worse on another patient's slides, so it reads them; but the slides add nothing "
                f"that can be measured to a text chosen from the label alone. {_said(leads)}",
                True,
            )
        else:
            names = " or ".join(failed)
            yield Verdict(
                f"The slides add nothing that can be measured: {method} does not beat {names}. {_said(leads)}", True
            )
        if (leads := _leads(evaluation, method, ["retrieval"], ALL)) and not leads["retrieval"].low > 0:
            yield Verdict(f"{method} does not beat looking up similar training parts. {_said(leads)}", True)


def _on_single_slide(evaluation: Evaluation) -> Iterator[Verdict]:
    for method in (method for method in evaluation.methods if family(method) in MULTI_SLIDE):
        leads = _leads(evaluation, method, list(SINGLE_SLIDE), MULTI)
        papers = [leads[name] for name in ("ss-random", "ss-llm") if name in leads]
        if len(papers) < 2:
            continue
        if all(lead.low > 0 for lead in papers):
            outcome = "holds: {} is above both ss-random and ss-llm"
        elif all(lead.mean > 0 for lead in papers):
            outcome = "holds only on average: {} is above ss-random and ss-llm, but an interval includes zero"
        else:
            outcome = "does not hold: {} is not above both ss-random and ss-llm"
        yield Verdict(f"From two slides up, the paper's order {outcome.format(method)}. {_said(leads)}")


def _on_texts(evaluation: Evaluation) -> Iterator[Verdict]:
    parts = len(evaluation.scored.parts)
    overall = evaluation.scores[evaluation.scores["category"] == ALL].set_index("method")
    if stuck := [name for name in evaluation.systems if overall["distinct_texts"][name] == 1 < overall["n"][name]]:
        yield Verdict(f"{', '.join(stuck)} wrote the same text for every part.", True)
    for method, row in overall.iterrows():
        if row["n"] < parts:
            yield Verdict(
                f"{method} has a row for only {row['n']:,} of the {parts:,} parts, and is scored on those.", True
            )
        if method == evaluation.lead and row["declined"]:
            yield Verdict(
                f"{method} gave no finding for {row['declined']:.1%} of parts. ROUGE-L is {row['rouge_l']:.3f} with "
                f"those counted as empty, and {row['rouge_l' + WRITTEN]:.3f} with the text that it withheld."
            )
    for method, seen in evaluation.compared.groupby("method")["tissue_seen"].mean().dropna().items():
        yield Verdict(f"{method} saw {seen:.0%} of a part's tissue, on average.")


def _leads(evaluation: Evaluation, method: str, others: list[str], category: str) -> dict[str, Estimate]:
    table: pd.DataFrame = evaluation.differences
    rows = table[(table["method"] == method) & (table["category"] == category)]
    found = {family(row["against"]): Estimate(*row[Estimate.columns("rouge_l")]) for _, row in rows.iterrows()}
    return {other: found[other] for other in others if other in found}


def _said(leads: dict[str, Estimate]) -> str:
    listed = ", ".join(f"{lead.text('+.3f')} against {other}" for other, lead in leads.items())
    return f"Its ROUGE-L differs by {listed}."
