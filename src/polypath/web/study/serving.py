"""`polypath study serve`: a site for each rater, and one for the owner. Each can reach its own data alone."""

from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Path
from pydantic import BaseModel, ConfigDict, Field

from polypath.cohort.parts import SlideSource
from polypath.errors import StudyError
from polypath.files import StrPath
from polypath.web.access import fingerprint
from polypath.web.defaults import HOST, STUDY_PORT
from polypath.web.server import address, link, running, wait_for_interrupt
from polypath.web.site import slide_site
from polypath.web.study.store import OWNER, Study
from polypath.web.tiles import Pictures

LONGEST_COMMENT = 5000

_Position = Annotated[int, Path(ge=0, lt=2**31)]


class _Answers(BaseModel):
    """The answers that changed. The others are left alone, so that an old tab cannot undo them."""

    model_config = ConfigDict(strict=True, extra="forbid")
    score: Annotated[int, Field(ge=1, le=5)] | None = None
    need_more_information: bool = False
    comment: Annotated[str, Field(max_length=LONGEST_COMMENT)] = ""


class _Severity(BaseModel):
    severity: Literal["", "normal", "mild", "significant"]


def serve_study(study: StrPath, *, host: str = HOST, port: int = STUDY_PORT, url: str | None = None) -> None:
    """Print a study's links, and serve it until interrupted. `url` is the address of a proxy in front of it."""
    if url and not url.startswith(("https://", "http://")):
        raise StudyError(f"--url {url} is not a whole address. Start it with https://.")
    with running(study_sites(Study(study)), host, port) as served:
        print_links(study_links(study, url or served))
        wait_for_interrupt()


def study_links(study: StrPath, url: str = address(HOST, STUDY_PORT)) -> dict[str, str]:
    """Give each rater's private link by name, then the owner's, for a server at `url`."""
    opened = Study(study)
    secrets = {**opened.rater_secrets(), OWNER: opened.owner_secret()}
    return {name: link(url, secret) for name, secret in secrets.items()}


def print_links(links: dict[str, str]) -> None:
    """Print a name and its link on each line."""
    width = max(map(len, links))
    print("\n".join(f"{name:<{width}}  {private}" for name, private in links.items()), flush=True)


def study_sites(study: Study, pictures: Pictures | None = None) -> dict[str, FastAPI]:
    """Build each link's site, by secret."""
    slides, pictures = study.slides(), pictures or Pictures()
    sites = {secret: _rater_site(study, rater, slides, pictures) for rater, secret in study.rater_secrets().items()}
    return {**sites, study.owner_secret(): _owner_site(study, slides, pictures)}


def _rater_site(study: Study, rater: str, slides: list[list[SlideSource]], pictures: Pictures) -> FastAPI:
    app = slide_site([slides[part_id] for part_id in _by_part(study, rater)], pictures)
    key = fingerprint(study.rater_secrets()[rater])

    @app.get("/session")
    def session() -> dict[str, Any]:
        parts = [
            {"label": rows[0]["label"], "slides": _nameless(slides[part_id]), "texts": [_text(row) for row in rows]}
            for part_id, rows in _by_part(study, rater).items()
        ]
        return {"mode": "rate", "name": rater, "key": key, "longest_comment": LONGEST_COMMENT, "parts": parts}

    @app.patch("/parts/{part}/texts/{text}")
    def rate(part: _Position, text: _Position, answers: _Answers) -> dict[str, bool]:
        if not answers.model_fields_set:
            raise HTTPException(422, "There is nothing to save.")
        return _receipt(study.rate(rater, part, text, answers.model_dump(exclude_unset=True)))

    return app


def _owner_site(study: Study, slides: list[list[SlideSource]], pictures: Pictures) -> FastAPI:
    app = slide_site(slides, pictures)
    key = fingerprint(study.owner_secret())

    # No score and no model's text, so that the results cannot sway a severity.
    @app.get("/session")
    def session() -> dict[str, Any]:
        parts = [{**part, "slides": _nameless(sources)} for part, sources in zip(study.parts(), slides, strict=True)]
        raters = [{"name": rater, "done": _parts_done(study, rater)} for rater in study.rater_secrets()]
        return {"mode": "severity", "name": OWNER, "key": key, "raters": raters, "parts": parts}

    @app.patch("/parts/{part}")
    def set_severity(part: _Position, change: _Severity) -> dict[str, bool]:
        return _receipt(study.set_severity(part, change.severity))

    return app


def _by_part(study: Study, rater: str) -> dict[int, list[dict[str, Any]]]:
    parts = defaultdict(list)
    for row in study.ratings_of(rater):
        parts[row["part_id"]].append(row)
    return parts


def _parts_done(study: Study, rater: str) -> int:
    return sum(
        all(row["score"] or row["need_more_information"] or row["comment"].strip() for row in rows)
        for rows in _by_part(study, rater).values()
    )


def _text(row: dict[str, Any]) -> dict[str, Any]:
    need = bool(row["need_more_information"])
    return {"text": row["shown"], "score": row["score"], "need_more_information": need, "comment": row["comment"]}


def _nameless(slides: list[SlideSource]) -> list[str]:
    return [""] * len(slides)


def _receipt(found: bool) -> dict[str, bool]:
    """Sent only once the change is on disk: the page says "Saved" on this word alone."""
    if not found:
        raise HTTPException(404)
    return {"saved": True}
