"""Analyse a reader study as the paper does, and write the report."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from polypath.cohort.tables import counted
from polypath.errors import StudyError
from polypath.files import StrPath
from polypath.pages.document import Document
from polypath.web.analysis import sections, statistics
from polypath.web.analysis.exclusions import COULD_NOT_SCORE, UNFINISHED, Sample, apply_exclusions, count_parts
from polypath.web.analysis.ratings import load_ratings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """A study's main results. Each table is also a CSV file, in `tables/` beside the report."""

    report: Path
    summary: pd.DataFrame  # one row a method, as text
    means: pd.DataFrame
    tests: pd.DataFrame
    preferences: pd.DataFrame
    exclusions: pd.DataFrame


def analyze_study(source: StrPath, out: StrPath) -> Analysis:
    """Analyse a study, or a table of ratings, into `report.html`, `tables/` and `figures/` in the folder `out`."""
    source, out = Path(source), Path(out)
    if source.resolve().parent == (out / "tables").resolve():
        raise StudyError(f"{source} is where the results go, and could be overwritten. Name another folder for them.")
    ratings = load_ratings(source)
    sample = apply_exclusions(ratings)
    if sample.scored.empty:
        raise StudyError(_nothing_to_analyse(source, ratings))
    means, tests = statistics.mean_ratings(sample), statistics.paired_tests(sample)
    preferences = statistics.preferences(sample)

    size = f"{counted(count_parts(sample.scored), 'part')} of {sample.parts:,}, {counted(len(sample.raters), 'rater')}"
    log.info("Analysing %s.", size)
    document = Document("Reader study", f"{source.name}: {size}. For research only.")
    for warning in _warnings(sample):
        log.warning(warning)
        document.prose(warning, warning=True)
    summary = sections.add_summary(document, sample, means, preferences)
    exclusions = sections.add_exclusions(document, sample)
    sections.add_means(document, means, tests)
    sections.add_preferences(document, preferences)
    sections.add_distributions(document, sample)
    sections.add_agreement(document, sample)
    sections.add_text_scores(document, sample)
    sections.add_ratings(document, ratings)
    return Analysis(document.write(out), summary, means, tests, preferences, exclusions)


def _nothing_to_analyse(source: Path, ratings: pd.DataFrame) -> str:
    tallies = [
        f"{column}: " + ", ".join(f"{name} {n}" for name, n in ratings.groupby(column)["score"].count().items())
        for column in ("rater", "method")
    ]
    return (
        f"{source} has no part whose texts all have a score from each of its raters. Let the raters finish; in a"
        f" table, check the spelling of names. Scores by {'; by '.join(tallies)}."
    )


def _warnings(sample: Sample) -> list[str]:
    warnings = []
    if sample.idle_raters:
        warnings.append(f"Left out for having rated nothing: {', '.join(sample.idle_raters)}.")
    for reason in UNFINISHED, COULD_NOT_SCORE:
        if count := (sample.left_out["reason"] == reason).sum():
            warnings.append(f"{counted(count, 'part')} left out, because {reason}.")
    reads = sample.scored.groupby("rater", sort=False).apply(count_parts)
    if (reads < count_parts(sample.scored)).any():
        tally = ", ".join(f"{rater} {count}" for rater, count in reads.items())
        warnings.append(f"Not every rater has rows for every part ({tally}). A part counts with the raters it has.")
    return warnings
