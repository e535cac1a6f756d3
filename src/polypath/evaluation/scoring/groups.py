"""The ways in which parts are grouped in tables and figures. Each gives ordered categories."""

import re

import pandas as pd

from polypath.cohort.parts import CATEGORIES, category

ALL = "all"
MULTI = "2+ slides"
OTHER = "other"
RARE_SHARE = 0.01
_SLIDE_BINS = {**{str(count): count for count in range(1, 10)}, "10-19": 10, "20-29": 20, "30+": 30}


def by_category(n_slides: pd.Series) -> pd.Series:
    """Group by the paper's categories. An unknown count is in none."""
    return _ordered(n_slides.map(category, na_action="ignore"), list(CATEGORIES))


def by_slide_count(n_slides: pd.Series) -> pd.Series:
    """Group by the number of slides, pooling the large numbers, of which each has few parts."""
    return pd.cut(n_slides, [*_SLIDE_BINS.values(), float("inf")], right=False, labels=list(_SLIDE_BINS))


def by_tissue(tissues: pd.Series) -> pd.Series:
    """Group by tissue, the commonest first. Those with 1% of the parts or less are "other"."""
    shares = tissues.value_counts(normalize=True).sort_index().sort_values(ascending=False, kind="stable")
    common = [name for name, share in shares.items() if share > RARE_SHARE and name not in ("", OTHER)]
    return _ordered(tissues.where(tissues.isin(common), OTHER), [*common, OTHER])


def by_value(values: pd.Series) -> pd.Series:
    """Group by a column's text, with numbers in their own order."""
    named = values.replace("", "(empty)")
    return _ordered(named, sorted(named.unique(), key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)))


def _ordered(values: pd.Series, order: list[str]) -> pd.Series:
    return values.astype(pd.CategoricalDtype(order, ordered=True))
