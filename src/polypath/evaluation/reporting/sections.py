"""The sections of an evaluation's HTML report."""

import re

import pandas as pd

from polypath.cohort.tables import counted
from polypath.evaluation.methods.catalogue import METHODS, family
from polypath.evaluation.reporting import tables
from polypath.evaluation.reporting.figures import draw_by_group, draw_forest, method_styles, titled
from polypath.evaluation.scoring import clinical
from polypath.evaluation.scoring.evaluation import Evaluation
from polypath.evaluation.scoring.groups import ALL, MULTI
from polypath.evaluation.scoring.scores import LABEL, WHOLE, WRITTEN
from polypath.evaluation.scoring.verdicts import verdicts
from polypath.metrics.statistics import REPLICATES, Estimate
from polypath.metrics.text import variants
from polypath.pages.document import Document, headed, with_intervals

_PAPER = "“The paper” is PolyPath: Adapting a Large Multimodal Model for Multi-slide Pathology Report Generation."
_ERRORS_SHOWN = 15  # of each kind
_TERMS_SHOWN = 20


class Report:
    """Writes an evaluation into a document, section by section."""

    def __init__(self, evaluation: Evaluation, title: str) -> None:
        parts = evaluation.scored.parts
        size = f"{counted(len(parts), 'part')} of {counted(parts['person'].nunique(), 'patient')}"
        self.document = Document(title, f"{size}. For research only.")
        self._results = evaluation
        self._styles = method_styles(evaluation.scored.methods)
        self._scores = evaluation.scores[evaluation.scores["method"].isin(evaluation.methods)]
        self._declined = bool(evaluation.scored.rows["declined"].any())
        self._withheld = " Declined parts are scored on their withheld text." if self._declined else ""

    def add_results(self) -> None:
        """Add every section of results."""
        self._summary()
        self._categories()
        self._differences()
        self._breakdowns()
        self._labels()
        self._terms()
        self._malignancies()

    def add_methods(self, setting: str = "") -> None:
        """Say what the methods and the measures are, after a paragraph on how they were run."""
        self.document.section("Methods and measures")
        if setting:
            self.document.prose(setting)
        names = [name for name in dict.fromkeys(map(family, self._results.scored.methods)) if name in METHODS]
        if names:
            shown = pd.DataFrame({"Method": names, "What it is": [METHODS[name] for name in names]})
            self.document.table("methods", shown, "The methods.")
        self.document.prose(f"{_PAPER} {variants()}")
        self.document.prose(
            f"Intervals are 95% percentile intervals of {REPLICATES:,} bootstrap samples of patients (of cases, where "
            "no patient is named). Differences are paired, on the parts that both methods have. Intervals are not "
            "adjusted for the number of comparisons, and do not cover the variation between training runs. "
            "Overlap of words is no substitute for a pathologist's rating."
        )

    def _summary(self) -> None:
        document, results = self.document, self._results
        document.section("Summary")
        for verdict in verdicts(results):
            document.prose(verdict.text, warning=verdict.warning)
        references = counted(results.scored.parts["reference"].nunique(), "distinct text")
        caption = f"Findings of all parts, with 95% intervals. The references hold {references}."
        caption += " Declined parts count as empty, except in the last columns." if self._declined else ""
        document.table("scores", tables.overall(results), caption, data=results.scores)
        table = self._scores[self._scores["category"] == ALL]
        panels = [(title, table, column) for column, title in titled(results.measures, WRITTEN).items()]
        caption = f"Findings of all parts. Controls are grey.{self._withheld}"
        draw_forest(document, "scores", caption, panels, rows="method", styles=self._styles)

    def _categories(self) -> None:
        results = self._results
        if results.categories == [ALL]:
            return
        self.document.section("By category")
        self.document.prose("P1 is a part with one slide, P2-5 one with two to five, and so on (the paper's Table 2).")
        counting = {"": ", with declined parts counted as empty", WRITTEN: ", with the withheld text of declined parts"}
        for suffix, how in (counting if self._declined else {"": ""}).items():
            for column, title in titled(results.measures, suffix).items():
                self._by_category(self._scores, column, f"{title} of the finding{how}.")
        if self._declined:
            cells = [f"{share:.1%}" for share in self._scores["declined"]]
            shown = tables.across(self._scores, cells, "category", results.categories)
            data = self._scores[["method", "category", "n", "declined"]]
            self.document.table("declined", shown, "The share of parts that were given no finding.", data=data)
        draw_by_group(
            self.document,
            "by_category",
            f"Findings by category.{self._withheld}",
            self._scores,
            group="category",
            axis_title="Category",
            measures=titled(results.measures, WRITTEN),
            styles=self._styles,
        )

    def _differences(self) -> None:
        results = self._results
        table = results.differences[results.differences["method"] == results.lead]
        if table.empty:
            return
        self.document.section("Paired differences")
        order = [*results.categories[:-1], MULTI, ALL]
        for measure, title in titled(results.measures).items():
            shown = tables.across(table, with_intervals(table, measure, "+.3f"), "category", order, "against")
            caption = f"{title} of {results.lead} less that of each other method.{self._withheld}"
            data = results.differences[["method", "against", "category", "n", *Estimate.columns(measure)]]
            self.document.table(f"differences_{measure}", shown, f"{caption} The CSV file has every pair.", data=data)
        titles = {ALL: "all parts", "P1": "one slide", MULTI: "two or more slides"}
        panels = [
            (f"Difference in ROUGE-L,\n{titles[name]} (n = {rows['n'].max():,})", rows, "rouge_l")
            for name in titles
            if len(rows := table[table["category"] == name])
        ]
        caption = f"ROUGE-L of {results.lead} less that of each other method; right of the line, {results.lead} leads."
        caption += self._withheld
        draw_forest(
            self.document, "differences", caption, panels, rows="against", styles=self._styles, scale="differences"
        )

    def _breakdowns(self) -> None:
        taken = {"by_category", "by_term"}
        for number, (name, table) in enumerate(self._results.breakdowns.items()):
            file = "by_" + re.sub(r"[^a-z0-9]+", "_", name)[:60]
            file += f"_{number}" if file in taken else ""
            taken.add(file)
            self.document.section(f"By {name}")
            note = {"slide count": " (the paper's Figure B.7)", "tissue": "; those with 1% or less are “other”"}
            draw_by_group(
                self.document,
                file,
                f"Findings by {name}{note.get(name, '')}.{self._withheld}",
                table,
                group="group",
                axis_title="Slides in the part" if name == "slide count" else name.capitalize(),
                measures=titled(self._results.measures),
                styles=self._styles,
            )
            shown = tables.by_group(table, name)
            caption = f"ROUGE-L by {name}. The CSV file has the intervals and the other measure."
            self.document.table(file, shown, caption, data=table.rename(columns={"group": file[3:]}), most_rows=40)

    def _labels(self) -> None:
        scores = self._results.scores
        if f"rouge_l{WHOLE}" not in scores or (table := scores.dropna(subset=f"rouge_l{WHOLE}")).empty:
            return
        self.document.section("Label and finding")
        self.document.prose(
            f"These methods were not given the label, and wrote it too (the paper's Table A.1).{self._withheld}"
        )
        for suffix, what in {WHOLE: "label and finding together", LABEL: "label alone"}.items():
            for column, title in titled(self._results.measures, suffix).items():
                self._by_category(table, column, f"{title} of the {what}.")

    def _terms(self) -> None:
        document, terms, lead = self.document, self._results.clinical, self._results.lead
        document.section("Diagnostic terms")
        document.prose(
            "“No carcinoma” and “carcinoma” overlap almost wholly in ROUGE-L. Here a term counts only where a text "
            "states it without denying it, as judged by rules for English. Sensitivity is the share of the "
            "references' terms that a method states, and precision the share of its terms that the reference states. "
            f"The list has a term for {terms.coverage:.0%} of the references.{self._withheld}",
            warning=terms.coverage == 0,
        )
        if terms.by_term.empty:
            return
        shown = tables.side_by_side(terms.summary, clinical.SUMMARY)
        caption = "Diagnostic terms. A part is malignant if it has any malignant term."
        document.table("terms", shown, caption, data=terms.summary)
        columns = ["same_terms", "malignancy_sensitivity", "malignancy_precision"]
        panels = [
            (clinical.SUMMARY[name], terms.summary, name) for name in columns if terms.summary[name].notna().any()
        ]
        draw_forest(
            document, "terms", "Diagnostic terms, by part.", panels, rows="method", styles=self._styles, scale="shares"
        )
        table = terms.by_term[terms.by_term["method"] == lead].head(_TERMS_SHOWN)
        shown = table[["term", "severity", "in_reference", "in_prediction", "in_both"]]
        shown = shown.assign(**{name: with_intervals(table, name) for name in ("sensitivity", "precision")})
        caption = f"The commonest terms, for {lead}. The CSV file has every term and method."
        document.table("by_term", headed(shown), caption, data=terms.by_term)

    def _malignancies(self) -> None:
        terms = self._results.clinical
        self.document.section("Missed and invented malignancies")
        if terms.errors.empty:
            self.document.prose("By the list of terms, no method missed a malignancy or invented one.")
            return
        counts = terms.summary[["method", "malignancies_missed", "malignancies_invented"]]
        caption = "Parts where only the reference states a malignancy (missed), or only the method does (invented)."
        self.document.table("malignancy_counts", headed(counts), caption, data=counts)
        method = terms.errors["method"].iloc[0]  # the lead, if it has any
        errors = terms.errors[terms.errors["method"] == method].sort_values(
            "malignancy", ascending=False, kind="stable"
        )
        shown = errors.groupby("malignancy").head(_ERRORS_SHOWN).drop(columns=["method", "label"])
        shown = shown if self._declined else shown.drop(columns="declined")
        caption = f"Such parts of {method}: {len(shown)} of {len(errors):,}. The CSV file has all, for every method."
        self.document.table("malignancies", headed(shown), caption, data=terms.errors)

    def _by_category(self, table: pd.DataFrame, column: str, caption: str) -> None:
        shown = tables.across(table, with_intervals(table, column), "category", self._results.categories)
        self.document.table(column, shown, caption, data=table[["method", "category", "n", *Estimate.columns(column)]])
