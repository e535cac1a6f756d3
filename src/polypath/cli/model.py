"""`demo`, `train` and `report`."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from polypath.cli.evaluation import Cohort, Features
from polypath.errors import FeatureError

if TYPE_CHECKING:
    from polypath.model.draft import Draft

log = logging.getLogger(__name__)


def demo(folder: Annotated[Path, Argument(help="Where the slides and the model go.")] = Path("polypath-demo")) -> None:
    """Draw a small cohort, train on it, and draft the findings of unseen parts."""
    from polypath.demo.run import run_demo

    result = run_demo(folder)
    for part, draft in zip(result.parts, result.drafts, strict=True):
        verdict = "right" if draft.finding == part.finding else "WRONG"
        print(f"{part.case} ({part.label}; slides: {len(part.slides)})  {verdict}")
        print(f"  truth: {part.finding}\n  draft: {draft.finding or f'declined. {draft.reason}'}")
    print(f"\n{result.right} of {len(result.parts)} unseen parts are right.")
    print(f"With the slides swapped between parts, {result.right_when_swapped} are.")
    print(*result.drafts[0].warnings[:1], result.drafts[0].notice)
    print(f"\nSee the slides beside the findings and their evidence:\n  polypath view {shlex.quote(str(result.file))}")


def train(
    cohort: Cohort,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder of the new model.")],
    features: Features = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="small, pathology or medgemma.")] = None,
    recipe: Annotated[str, Option(metavar="NAME", help="default, or paper for one token a patch.")] = "default",
    single_slide: Annotated[bool, Option("--single-slide", help="Train the paper's single-slide baseline.")] = False,
    config: Annotated[Path | None, Option(metavar="FILE", help="Training settings, in TOML.")] = None,
) -> None:
    """Train a model on a cohort. A run that was stopped goes on where it was."""
    from polypath.training.train import train

    model = train(
        cohort, out, features=features, preset=preset, recipe=recipe, single_slide=single_slide, config=config
    )
    print(out)
    if model.left_out:
        lines = [f"{part}: {reason}" for part, reason in model.left_out.items()]
        raise FeatureError("\n  ".join(["The model was saved, but these parts were left out:", *lines]))


def report(
    model: Annotated[Path, Argument(help="A trained model's folder.")],
    slides: Annotated[list[Path], Argument(help="The slides of one part, or a table of one case's parts.")],
    label: Annotated[str | None, Option(metavar="TEXT", help="Site and procedure; else the model writes it.")] = None,
    mpp: Annotated[float | None, Option(help="Microns a pixel, in place of what the header says.")] = None,
    json: Annotated[bool, Option("--json", help="Print the draft and its evidence as JSON.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that shows the evidence.")] = None,
    geojson: Annotated[Path | None, Option(metavar="FOLDER", help="Write the evidence for QuPath.")] = None,
    features: Features = None,
) -> None:
    """Draft the finding of a part, or of each part of a case."""
    import polypath
    from polypath.features.batch import TABLE_SUFFIXES

    is_case = any(path.suffix.lower() in TABLE_SUFFIXES for path in slides)
    if is_case and (len(slides) > 1 or label):
        raise typer.BadParameter("A table gives the slides and labels itself. Name it alone, without --label.")
    loaded = polypath.load(model)
    drafts = loaded.report_case(slides[0], mpp, features) if is_case else [loaded.report(slides, label, mpp, features)]
    for warning in dict.fromkeys(warning for draft in drafts for warning in draft.warnings):
        log.warning("%s", warning)
    if json:
        from polypath.model.draft import drafts_json

        print(drafts_json(drafts) if is_case else drafts[0].model_dump_json(indent=2))
    else:
        print(*(line for draft in drafts for line in _lines(draft)), drafts[0].notice, sep="\n")
    if html:
        polypath.write_page(drafts, html)
    if geojson:
        polypath.write_geojson(drafts, geojson)
    if failed := [draft.reason or "" for draft in drafts if draft.failed]:
        raise FeatureError("\n".join(failed))


def _lines(draft: "Draft") -> Iterator[str]:
    yield str(draft)
    if draft.confidence is not None:
        yield f"    confidence: {min(draft.confidence, 0.99):.0%}"
    for alternative in draft.alternatives:
        yield f"    runner-up: {alternative.finding}"
