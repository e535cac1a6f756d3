"""`polypath view`: slides, alone or beside what a model drafted from them."""

import logging
import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from pydantic import TypeAdapter, ValidationError

from polypath.cohort.parts import SlideSource
from polypath.cohort.tables import listing
from polypath.errors import PolyPathError, SlideError
from polypath.files import StrPath
from polypath.model.draft import Draft, Statement
from polypath.slides.discovery import find_slides
from polypath.slides.names import short_names
from polypath.web.defaults import HOST
from polypath.web.server import link, running, wait_for_interrupt
from polypath.web.site import item, picture, slide_site
from polypath.web.tiles import Pictures, unreadable

log = logging.getLogger(__name__)

_PATCHES_SHOWN = 4  # for each statement


def view(
    inputs: StrPath | Draft | Iterable[StrPath | Draft], *, mpp: float | None = None, host: str = HOST, port: int = 0
) -> None:
    """Print a secret link to a viewer, and serve it until interrupted.

    `inputs` are slides and folders of slides, or else drafts and the files that `report --json` printed.
    """
    secret = secrets.token_hex(16)
    with running({secret: viewer_site(inputs, mpp)}, host, port) as url:
        print(link(url, secret), flush=True)
        wait_for_interrupt()


def viewer_site(inputs: StrPath | Draft | Iterable[StrPath | Draft], mpp: float | None = None) -> FastAPI:
    """Build the viewer's site, once it is sure that there is a slide to show."""
    drafts, paths = _sort_inputs([inputs] if isinstance(inputs, str | os.PathLike | Draft) else inputs)
    given = {path: value for draft in drafts for path, value in draft.mpp.items()}
    listed = [draft.slides for draft in drafts] or [paths]
    parts = [[SlideSource(path, mpp or given.get(path)) for path in slides] for slides in listed]
    _check_slides([source for part in parts for source in part])
    shown = [_describe(draft) for draft in drafts] or [{"slides": _names(paths)}]
    pictures = Pictures()
    app = slide_site(parts, pictures)

    @app.get("/session")
    def session() -> dict[str, Any]:
        return {"mode": "view", "parts": shown}

    @app.get("/parts/{part}/statements/{statement}/{rank}.jpg")
    async def patch(part: int, statement: int, rank: int) -> Response:
        box = item(item(item(shown, part).get("statements", []), statement)["evidence"], rank)
        return await picture(pictures, parts[part][box["slide"]], "patch", box["x"], box["y"], box["size"])

    return app


def read_drafts(path: Path) -> list[Draft]:
    """Read what `report --json` printed: one draft, or a case's."""
    text = path.read_bytes()
    try:
        is_case = text.lstrip().startswith(b"[")
        drafts = TypeAdapter(list[Draft]).validate_json(text) if is_case else [Draft.model_validate_json(text)]
    except ValidationError as error:
        if any(problem["loc"][-1:] == ("format",) and isinstance(problem["input"], int) for problem in error.errors()):
            raise PolyPathError(f"{path} has a newer format than this PolyPath reads. Upgrade PolyPath.") from error
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise PolyPathError(f"{path} is not what `polypath report --json` prints ({cause}). Write it again.") from error
    return [_with_slides_found(draft, path) for draft in drafts]


def _with_slides_found(draft: Draft, file: Path) -> Draft:
    fields = draft.model_dump()
    fields["slides"] = [_find(slide, file) for slide in draft.slides]
    for evidence in (evidence for statement in fields["statements"] for evidence in statement["evidence"]):
        evidence["slide"] = _find(evidence["slide"], file)
    return Draft.model_validate(fields)


def _find(slide: Path, file: Path) -> Path:
    """A relative path starts where `report` ran: most likely here, or where its output is."""
    beside = file.parent / slide
    if slide.exists() and beside.exists() and not slide.samefile(beside):
        raise PolyPathError(f"{file} may mean {slide} or {beside}. Run `view` in the folder that holds {file.name}.")
    return beside if beside.exists() else slide


def _sort_inputs(inputs: Iterable[StrPath | Draft]) -> tuple[list[Draft], list[Path]]:
    drafts, paths = [], []
    for given in inputs:
        if isinstance(given, Draft):
            drafts.append(given)
        elif Path(given).suffix.lower() == ".json":
            drafts += read_drafts(Path(given))
        else:
            paths.append(Path(given))
    if drafts and paths:
        raise PolyPathError(
            f"A draft names its own slides, and was not drafted from {paths[0]}. View one or the other."
        )
    return drafts, find_slides(paths) if paths else []


def _check_slides(sources: Sequence[SlideSource]) -> None:
    reasons = unreadable(sources)
    if all(source in reasons for source in sources):
        advice = "There is no slide to show. The viewer needs slide files: a feature file holds no pixels."
        raise SlideError(listing(advice, list(reasons.values())))
    for reason in reasons.values():
        log.warning("%s", reason)


def _describe(draft: Draft) -> dict[str, Any]:
    # Never `withheld`: a text that the model would not stand by must not be read as a finding.
    fields = draft.model_dump(exclude={"withheld", "slides", "statements"})
    statements = [{"text": each.text, "evidence": _boxes(each, draft.slides)} for each in draft.statements]
    return {**fields, "slides": _names(draft.slides), "statements": statements}


def _boxes(statement: Statement, slides: list[Path]) -> list[dict[str, Any]]:
    placed = [patch for patch in statement.evidence if patch.size and patch.slide in slides]
    return [
        {"slide": slides.index(patch.slide), "x": patch.x, "y": patch.y, "size": patch.size}
        for patch in placed[:_PATCHES_SHOWN]
    ]


def _names(slides: Sequence[Path]) -> list[str]:
    names = short_names(slides)
    return [names[slide] for slide in slides]
