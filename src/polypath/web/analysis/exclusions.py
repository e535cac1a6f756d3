"""The paper's exclusions. A read is one rater's ratings of one part."""

from dataclasses import dataclass

import pandas as pd

from polypath.web.analysis.ratings import PART, SCORES
from polypath.web.study.store import ORIGINAL

ACCEPTABLE = 4  # the lowest score with no clinically significant error
COULD_NOT_SCORE = "a rater could not score a text"
UNFINISHED = "a rater has not rated every text"
BOTH_POOR = "a rater gave both it and the original 3 or less"


@dataclass(frozen=True)
class Sample:
    """The ratings that count, and the account of the rest."""

    # Rows of the fully scored parts. A declined part has the lowest score. Added columns: `original`, the same
    # rater's score for the original; `both_poor`, on all the rows of a part that leaves this method's preferences.
    scored: pd.DataFrame
    left_out: pd.DataFrame  # case, part, method (empty for all of them) and reason
    parts: int  # before any exclusion
    idle_raters: list[str]  # who gave no answer at all

    @property
    def methods(self) -> list[str]:
        """The methods in their first order, with the original last."""
        return sorted(self.scored["method"].unique(), key=lambda method: method == ORIGINAL)

    @property
    def raters(self) -> list[str]:
        """The raters in their first order."""
        return list(self.scored["rater"].unique())

    @property
    def judged(self) -> pd.DataFrame:
        """The scores that raters really gave: without the parts that a method declined."""
        return self.scored[~self.scored["declined"]]


def apply_exclusions(ratings: pd.DataFrame) -> Sample:
    """Keep the parts for which every rater who was given them scored every text."""
    unscored = ratings["score"].isna() & ~ratings["declined"]
    unable = unscored & (ratings["need_more_information"] | (ratings["comment"] != ""))
    # One who never opened the link would otherwise exclude every part.
    started = (ratings["score"].notna() | unable).groupby(ratings["rater"]).transform("any")
    texts_in_read = ratings.groupby(["rater", *PART])["method"].transform("size")
    unfinished = started & (unscored | (texts_in_read < ratings["method"].nunique()))
    unable = _whole(unable, ratings, PART)
    unfinished = (_whole(unfinished, ratings, PART) | ~_whole(started, ratings, PART)) & ~unable
    scored = _beside_original(ratings[started & ~unable & ~unfinished])
    left_out = [
        ratings.loc[unable, PART].assign(method="", reason=COULD_NOT_SCORE),
        ratings.loc[unfinished, PART].assign(method="", reason=UNFINISHED),
        scored.loc[scored["both_poor"], [*PART, "method"]].assign(reason=BOTH_POOR),
    ]
    idle = list(ratings.loc[~started, "rater"].unique())
    return Sample(scored, pd.concat(left_out).drop_duplicates(), count_parts(ratings), idle)


def count_parts(rows: pd.DataFrame) -> int:
    """Count the distinct parts among rows."""
    return len(rows[PART].drop_duplicates())


def _beside_original(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(score=rows["score"].mask(rows["declined"], SCORES[0]).astype(int))
    originals = rows.loc[rows["method"] == ORIGINAL, ["rater", *PART, "score"]].rename(columns={"score": "original"})
    rows = rows.merge(originals, on=["rater", *PART])
    # No rater scored a declined part, so this exclusion never lets a method off one.
    poor = (rows[["score", "original"]] < ACCEPTABLE).all(axis=1) & ~rows["declined"] & (rows["method"] != ORIGINAL)
    return rows.assign(both_poor=_whole(poor, rows, [*PART, "method"]))


def _whole(marked: pd.Series, rows: pd.DataFrame, within: list[str]) -> pd.Series:
    """Spread a mark from any row of a group to all its rows."""
    return marked.groupby([rows[column] for column in within]).transform("any")
