"""A part: the slides of one specimen, and the text that goes with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SPLITS = ("train", "validation", "test")
CATEGORIES = {"P1": 1, "P2-5": 2, "P6-9": 6, "P10+": 10}  # each with its fewest slides


def category(n_slides: int) -> str:
    """Name the paper's category for a part with this many slides."""
    return [name for name, fewest in CATEGORIES.items() if n_slides >= fewest][-1]


def tissue_name(label: str, tissue: str = "") -> str:
    """Name a part's tissue: its `tissue` column, else its label up to the comma."""
    return " ".join((tissue or label.partition(",")[0]).lower().split())


@dataclass(frozen=True, slots=True)
class SlideSource:
    """Where one slide's pixels or features are."""

    path: Path  # a slide file or a feature file
    mpp: float | None = None  # overrides the header
    features: Path | None = None  # another tool's file for this slide
    regions: Path | None = None  # QuPath GeoJSON that replaces tissue detection


@dataclass(frozen=True, slots=True)
class Part:
    """One specimen of a case. Text that the table does not give is empty."""

    case: str
    part: str
    slides: tuple[SlideSource, ...]
    label: str = ""
    finding: str = ""
    patient: str = ""
    split: str = ""
    extras: Mapping[str, str] = field(default_factory=dict)  # the table's other columns
    row: int = field(default=0, compare=False)  # its first row in the table, for messages

    @property
    def name(self) -> str:
        """The part as messages name it."""
        return f"case {self.case}, part {self.part}"

    @property
    def tissue(self) -> str:
        """The tissue that the part is grouped by."""
        return tissue_name(self.label, self.extras.get("tissue", ""))

    @property
    def person(self) -> str:
        """The unit that stays within one split: the patient, else the case."""
        return self.patient or self.case
