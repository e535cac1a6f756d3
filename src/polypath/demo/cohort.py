"""Draw a cohort of biopsies whose findings can be told from their slides, and from nothing else."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from polypath.cohort.parts import SPLITS
from polypath.cohort.tables import write_table
from polypath.demo.drawing import GLASS, ORGANS, SIDE, draw_fragment, stain
from polypath.demo.svs import write_svs
from polypath.files import StrPath
from polypath.progress import progress

STATEMENTS = {"carcinoma": "invasive adenocarcinoma.", "inflammation": "chronic inflammation."}
HEALTHY = "unremarkable mucosa."
KINDS = ((), ("carcinoma",), ("inflammation",), ("carcinoma", "inflammation"))  # the lesions of a part
CORNERS = ((0, 0), (SIDE, 0), (0, SIDE), (SIDE, SIDE))  # a slide is 2 x 2 patches, with a fragment in some

Slide = dict[tuple[int, int], str | None]  # the lesion, if any, of the fragment at each corner


def draw_cohort(folder: StrPath, *, train: int = 64, validation: int = 12, test: int = 20, seed: int = 0) -> Path:
    """Draw this many parts for each split into `folder`, and return the path of the cohort table.

    Each label has each of four findings equally often, so a model that ignores the slides gets a quarter right.
    `lesions.csv`, beside the table, gives each lesion's statement, slide and level-0 corner.
    """
    folder = Path(folder)
    parts = list(_parts(dict(zip(SPLITS, (train, validation, test), strict=True)), seed))
    rows, places = [], []
    with progress("Drawing slides", len(parts)) as advance:
        for number, (split, organ, lesions, rng) in enumerate(parts, 1):
            part = {"case": f"D{number:03}", "part": "A"}
            finding = " ".join(STATEMENTS[lesion] for lesion in lesions) or HEALTHY
            for block, slide in enumerate(_lay_out(rng, lesions), 1):
                row = {**part, "slide": f"slides/{part['case']}_A{block}.svs"}
                _write_slide(folder / row["slide"], rng, organ, slide)
                rows.append({**row, "label": f"{organ}, biopsy", "finding": finding, "split": split})
                places += [(*row.values(), STATEMENTS[lesion], *corner) for corner, lesion in slide.items() if lesion]
            advance(1)
    write_table(pd.DataFrame(places, columns=["case", "part", "slide", "statement", "x", "y"]), folder / "lesions.csv")
    write_table(pd.DataFrame(rows), folder / "cohort.csv")
    return folder / "cohort.csv"


def _parts(counts: dict[str, int], seed: int) -> Iterator[tuple[str, str, tuple[str, ...], np.random.Generator]]:
    """Give each part's split, organ, lesions and own generator, so that no split depends on another's size."""
    organs = list(ORGANS)
    for stream, (split, count) in enumerate(counts.items()):
        for index in range(count):
            turn, kind = divmod(index, len(KINDS))
            rng = np.random.default_rng([seed, stream, index])
            yield split, organs[(turn + kind) % len(organs)], KINDS[kind], rng


def _lay_out(rng: np.random.Generator, lesions: tuple[str, ...]) -> list[Slide]:
    """Share fragments among 1 to 4 slides. Their number is drawn before the lesions, so it betrays nothing."""
    sizes = rng.integers(1, 4, size=rng.choice([1, 2, 3, 4], p=[0.25, 0.35, 0.25, 0.15]))
    sizes[0] += sizes.sum() < len(STATEMENTS)  # room for every lesion
    places = [(slide, CORNERS[k]) for slide, size in enumerate(sizes) for k in sorted(rng.permutation(4)[:size])]
    wanted = [*lesions, *(lesion for lesion in lesions if rng.random() < 0.25)]  # most fill one fragment only
    slides: list[Slide] = [{} for _ in sizes]
    for (slide, corner), turn in zip(places, rng.permutation(len(places)), strict=True):
        slides[slide][corner] = wanted[turn] if turn < len(wanted) else None
    return slides


def _write_slide(path: Path, rng: np.random.Generator, organ: str, slide: Slide) -> None:
    rgb = np.tile(np.array(GLASS * 2 * SIDE, np.uint8).reshape(-1, 3), (2 * SIDE, 1, 1))
    strength = rng.uniform(0.88, 1.12, size=2)
    for (x, y), lesion in slide.items():
        rgb[y : y + SIDE, x : x + SIDE] = stain(draw_fragment(rng, organ, lesion), strength)
    write_svs(path, rgb, mpp=1.0)
