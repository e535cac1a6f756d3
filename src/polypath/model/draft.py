"""What a model says of one part. Needs no torch, so that pages and viewers can read it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

NOTICE = "Drafted by a model, for research only. Not a diagnosis."


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Evidence(_Record):
    """A patch that supports a statement. Features that have no coordinates give its index alone."""

    slide: Path
    patch: int  # its row in the slide's features
    x: int | None  # level-0 pixels, as are y and size
    y: int | None
    size: int | None
    score: float  # from 0 to 1


class Statement(_Record):
    """One clause of a finding, with its best patches first. One that only tells of an absence has none."""

    text: str
    evidence: list[Evidence]


class Alternative(_Record):
    """A finding that the model ranked lower."""

    finding: str
    probability: float


class Draft(_Record):
    """The report of one part. `finding` is None if the model declined, and `reason` then says why."""

    format: Literal[1] = 1
    case: str = ""
    part: str = ""
    label: str
    finding: str | None
    reason: str | None = None
    withheld: str | None = None  # the text that a declined part would have had
    confidence: float | None = None
    alternatives: list[Alternative] = []  # given when the confidence is low
    statements: list[Statement] = []
    slides: list[Path]
    mpp: dict[Path, float] = {}  # pixel sizes that were given in place of the headers'
    patches: int
    warnings: list[str] = []
    notice: str = NOTICE

    @property
    def heading(self) -> str:
        """The part's name and label as a lab writes them: "A. Colon, biopsy"."""
        return ". ".join(filter(None, [self.part, self.label[:1].upper() + self.label[1:]])) or "Specimen"

    @property
    def failed(self) -> bool:
        """Whether the part could not be read at all, as when it lost a slide."""
        return self.finding is None and self.withheld is None

    def __str__(self) -> str:
        refusal = "Not drafted." if self.failed else "The model declined this part."
        return f"{self.heading}: {self.finding or f'{refusal} {self.reason}'}"


def drafts_json(drafts: list[Draft]) -> str:
    """Give several drafts as one JSON list, which the viewer opens."""
    return TypeAdapter(list[Draft]).dump_json(drafts, indent=2).decode()
