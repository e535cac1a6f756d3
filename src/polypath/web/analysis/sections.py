"""The sections of a study's report: what each shows, and the words that explain it."""

import numpy as np
import pandas as pd

from polypath.metrics.statistics import REPLICATES
from polypath.metrics.text import MEASURES, variants
from polypath.pages.document import Document, headed, with_intervals
from polypath.web.analysis import figures, statistics
from polypath.web.analysis.exclusions import ACCEPTABLE, BOTH_POOR, COULD_NOT_SCORE, UNFINISHED, Sample, count_parts
from polypath.web.analysis.ratings import KEY, SCORES
from polypath.web.study.store import ORIGINAL

_MOST_PAIRS_DRAWN = 3


def add_summary(document: Document, sample: Sample, means: pd.DataFrame, preferences: pd.DataFrame) -> pd.DataFrame:
    """Open with each method's main figures, and give them."""
    means, preferences = (table[table["by"] == "all"].set_index("method") for table in (means, preferences))
    declined = sample.scored[sample.scored["declined"]]
    summary = pd.DataFrame({"Mean rating": with_intervals(means, "mean", ".2f")}, means.index)
    summary["Declined"] = [count_parts(declined[declined["method"] == method]) for method in summary.index]
    for way in statistics.AT_LEAST_AS_GOOD:
        summary[f"At least as good, {way}"] = pd.Series(with_intervals(preferences, way, ".0%"), preferences.index)
    summary = summary.fillna("").reset_index(names="Method")
    document.table("summary", summary, "Each method's mean rating, from 1 to 5, and how it compares with the original.")
    document.prose(
        'A text is "at least as good" if its rater gave it 4 or 5 and no less than the original (strict), or also if'
        " it got 4 against the original's 5 (lenient). A part that a method declined is a failure: it counts as a"
        f" rating of 1. Brackets hold 95% percentile intervals from {REPLICATES:,} bootstrap resamples of whole parts."
        " A read is one rater's ratings of one part."
    )
    return summary


def add_exclusions(document: Document, sample: Sample) -> pd.DataFrame:
    """Count what each analysis leaves out, and give the counts."""
    left_out, parts = sample.left_out, count_parts(sample.scored)
    originals = sample.scored.loc[sample.scored["method"] == ORIGINAL, "score"]
    rows = [
        ("everything", reason, (left_out["reason"] == reason).sum(), sample.parts, "parts")
        for reason in (COULD_NOT_SCORE, UNFINISHED)
    ]
    for method in sample.methods[:-1]:
        rows.append((f"preferences of {method}", BOTH_POOR, (left_out["method"] == method).sum(), parts, "parts"))
    rows.append(("text scores", "the original got 3 or less", (originals < ACCEPTABLE).sum(), len(originals), "reads"))
    counts = pd.DataFrame(rows, columns=["left_out_of", "because", "count", "of", "unit"])
    document.section("Exclusions")
    document.table("exclusions", headed(counts), "What is left out, by the paper's rules.", data=counts)
    document.table("excluded-parts", headed(left_out), "The parts left out.", data=left_out, most_rows=15)
    return counts


def add_means(document: Document, means: pd.DataFrame, tests: pd.DataFrame) -> None:
    """Give the mean ratings and the tests between them."""
    document.section("Mean ratings")
    captions = {
        "all": "Mean rating, averaged over raters and then over parts (the paper's Figure 2a).",
        "severity": "Mean rating by the severity of the part.",
        "rater": "Mean rating by rater (the paper's Figure B.1a).",
    }
    for by, rows in means.groupby("by", sort=False):
        figures.draw_means(document, f"means-{by}", captions[by], rows)
    wide = means.assign(text=with_intervals(means, "mean", ".2f")).set_index(["by", "group", "parts", "method"])["text"]
    wide = wide.unstack(sort=False)
    shown = pd.concat([headed(wide.index.to_frame(index=False)), wide.reset_index(drop=True)], axis=1)
    document.table("means", shown, "Mean ratings.", data=means)
    shown = headed(tests[["method", "versus", "higher", "same", "lower"]])
    shown["Difference"] = with_intervals(tests, "difference", "+.2f")
    shown["p"], shown["p, Holm"] = tests["p"].map(_p_value), tests["p_holm"].map(_p_value)
    caption = (
        "Two-sided Wilcoxon signed-rank tests on each part's scores, averaged over raters, with the number of parts"
        " where the method scored higher, the same and lower. Equal parts are not ranked. Holm's p allows for the"
        " number of tests in this table."
    )
    document.table("tests", shown, caption, data=tests)


def add_preferences(document: Document, preferences: pd.DataFrame) -> None:
    """Compare each method with the original, read by read."""
    document.section("Preferences")
    document.prose(
        "Each read puts a method's text and the original in one of six categories (the paper's Table A.4). A text is"
        " OK with 4 or 5, and is preferred outright if the other is not OK. Parts where a rater found neither OK are"
        " left out, so the last category holds only declined parts whose original was not OK."
    )
    for number, (method, rows) in enumerate(preferences.groupby("method", sort=False), 1):
        caption = (
            f"{method} against the original, with the number of parts and the share that is at least as good"
            " (the paper's Figures 2b, B.1b and B.2)."
        )
        figures.draw_preferences(document, f"preferences-{number}", caption, rows)
    shown = headed(preferences[["method", "group", "reads", *statistics.PREFERENCES]])
    document.table("preferences", shown, "Reads in each category. The file has the shares too.", data=preferences)


def add_distributions(document: Document, sample: Sample) -> None:
    """Show how often each score was given."""
    document.section("Distributions")
    counts = statistics.distributions(sample)
    for by, paper in ("rater", "B.3"), ("severity", "B.4"):
        if len(rows := counts[counts["by"] == by]):
            caption = f"Ratings by {by} (the paper's Figure {paper})."
            figures.draw_distributions(document, f"ratings-{by}", caption, rows)
    shown = headed(counts[counts["by"] == "all"].drop(columns=["by", "group"]))
    document.table("distributions", shown, "Reads by rating. The file has each severity and rater too.", data=counts)


def add_agreement(document: Document, sample: Sample) -> None:
    """Show how far the raters agree."""
    document.section("Agreement")
    pairs = statistics.confusions(sample)
    if not pairs:
        document.prose("No part has two raters, so agreement cannot be measured.")
        return
    drawn = pairs
    if len(pairs) > _MOST_PAIRS_DRAWN:
        pooled = {method: np.sum([pair[method] for pair in pairs.values()], axis=0) for method in sample.methods}
        drawn = {("one rater", "another"): {method: counts + counts.T for method, counts in pooled.items()}}
    for number, (raters, matrices) in enumerate(drawn.items(), 1):
        caption = f"Texts by the ratings of {' and of '.join(raters)} (the paper's Figure B.5)."
        caption += "" if drawn is pairs else " All pairs of raters are pooled, in both orders."
        figures.draw_confusions(document, f"confusion-{number}", caption, raters, matrices)
    kappas, cells = [], []
    for (first, second), matrices in pairs.items():
        names = {"rater": first, "versus": second}
        for method, counts in [*matrices.items(), ("(all texts)", np.sum([*matrices.values()], axis=0))]:
            kappas.append({**names, "method": method, **statistics.agreement(counts)})
        for method, counts in matrices.items():
            cells += [(first, second, method, score, *row) for score, row in zip(SCORES, counts, strict=True)]
    caption = (
        "The share of texts with the same rating, and Cohen's kappa with linear and quadratic weights. Declined parts"
        " have no ratings to agree on. Kappa is empty where both raters gave one score throughout."
    )
    document.table("agreement", headed(pd.DataFrame(kappas)), caption, data=pd.DataFrame(kappas))
    table = pd.DataFrame(cells, columns=["rater", "versus", "method", "score", *(f"versus_{n}" for n in SCORES)])
    document.table("confusion", headed(table), "Every pair's confusion matrices.", data=table, most_rows=len(SCORES))


def add_text_scores(document: Document, sample: Sample) -> None:
    """Set ROUGE-L and METEOR against the ratings."""
    document.section("Text scores")
    scores = statistics.text_scores(sample)
    if scores.empty:
        document.prose("ROUGE-L and METEOR need a column `text`, and a read whose original got 4 or 5.")
        return
    document.prose(variants())
    caption = (
        "All methods' texts, scored against the original, by their rating (the paper's Figure B.10). Boxes span the"
        " quartiles, and a whisker is at most 1.5 times as long as its box."
    )
    figures.draw_text_scores(document, "text-scores", caption, scores)
    measures = {column: f"Median {title}" for column, title in MEASURES.items() if column in scores}
    medians = scores.groupby("score")[list(measures)].median().rename(columns=measures)
    medians.insert(0, "Texts", scores.groupby("score").size())
    caption = "Text scores by rating. The file has a row for each rated text."
    document.table("text-scores", medians.reset_index(names="Rating"), caption, data=scores)


def add_ratings(document: Document, ratings: pd.DataFrame) -> None:
    """List the comments, and export every rating in a form that can be analysed again."""
    document.section("Comments")
    remarked = ratings[ratings["need_more_information"] | (ratings["comment"] != "")]
    needs = remarked["need_more_information"].map({True: "yes", False: ""})
    shown = remarked[KEY].assign(score=remarked["score"].astype("Int64"), need_more_information=needs)
    caption = 'Ratings with a comment or "need more information". The file has every rating, before any exclusion.'
    document.table("ratings", headed(shown.assign(comment=remarked["comment"])), caption, data=ratings)


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
