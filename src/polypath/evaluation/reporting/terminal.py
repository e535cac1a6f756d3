"""An evaluation as the command line prints it."""

import pandas as pd

from polypath.evaluation.reporting import tables
from polypath.evaluation.scoring.evaluation import Evaluation
from polypath.evaluation.scoring.groups import ALL
from polypath.evaluation.scoring.scores import LABEL, WHOLE
from polypath.evaluation.scoring.verdicts import verdicts
from polypath.metrics.text import MEASURES, variants


def as_json(evaluation: Evaluation) -> str:
    """Give a list with the scores of each method and category; one that could not be computed is null."""
    return str(evaluation.scores.assign(variant=variants()).to_json(orient="records", indent=2, double_precision=15))


def as_text(evaluation: Evaluation) -> str:
    """Give the main tables, then what they mean."""
    scores = evaluation.scores
    compared = scores[scores["method"].isin(evaluation.methods)]
    titled = {"Findings of all parts, with 95% intervals": tables.overall(evaluation)}
    for measure in evaluation.measures if len(evaluation.categories) > 2 else ():
        means = [f"{mean:.3f}" for mean in compared[measure]]
        titled[f"{MEASURES[measure]} by category"] = tables.across(compared, means, "category", evaluation.categories)
    if f"rouge_l{WHOLE}" in scores and len(table := scores[scores["category"] == ALL].dropna(subset=f"rouge_l{WHOLE}")):
        titles = {f"rouge_l{WHOLE}": "Label and finding", f"rouge_l{LABEL}": "Label alone"}
        titled["ROUGE-L when the label is not given"] = tables.side_by_side(table, titles)
    if evaluation.clinical.coverage:
        terms = evaluation.clinical.summary
        shown = tables.side_by_side(terms, {"sensitivity": "Sensitivity", "precision": "Precision"})
        counts = {"Malignancies missed": terms["malignancies_missed"], "Invented": terms["malignancies_invented"]}
        titled["Diagnostic terms"] = shown.assign(**counts)
    for name in evaluation.columns:
        titled[f"ROUGE-L by {name}"] = tables.by_group(evaluation.breakdowns[name], name)
    notes = [*(verdict.text for verdict in verdicts(evaluation)), variants()]
    blocks = [f"{title}\n{_aligned(table)}" for title, table in titled.items()]
    return "\n\n".join([*blocks, *notes])


def _aligned(table: pd.DataFrame) -> str:
    """Set the names flush left, and the figures flush right."""
    rows = [list(table.columns), *table.astype(str).to_numpy().tolist()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
