"""Scoring predictions, from PolyPath or from any other system."""

import logging
from collections.abc import Sequence
from pathlib import Path

from polypath.evaluation.predictions import Predictions, read_predictions
from polypath.evaluation.scoring.evaluation import Evaluation
from polypath.files import StrPath
from polypath.metrics.terms import TermList

log = logging.getLogger(__name__)


def evaluate(
    predictions: Predictions,
    out: StrPath | None = None,
    *,
    by: str | Sequence[str] = (),
    terms: StrPath | None = None,
) -> Evaluation:
    """Score tables of predictions and, if `out` names a folder, write the report there.

    `by` names further columns to group the parts by; `terms` is a table that replaces the diagnostic terms.
    """
    evaluation = Evaluation(read_predictions(predictions), TermList(terms), [by] if isinstance(by, str) else by)
    if out is not None:
        from polypath.evaluation.reporting.sections import Report  # matplotlib is slow to import

        report = Report(evaluation, "Evaluation of drafted findings")
        report.add_results()
        report.add_methods()
        log.info("Wrote %s", report.document.write(Path(out)))
    return evaluation
