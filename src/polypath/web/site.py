"""What every secret link leads to: the page, its scripts, and the slides of a list of parts."""

import logging
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import anyio
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from pydantic import NonNegativeInt

from polypath.cohort.parts import SlideSource
from polypath.errors import PolyPathError
from polypath.web.tiles import Pictures

log = logging.getLogger(__name__)
T = TypeVar("T")

_STATIC = Path(__file__).parent / "static"
# Stated here because Python's own table comes from the system, and on Windows it may call a script plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Pictures queue for threads of their own, so that a rating never waits behind them.
_PICTURE_THREADS = anyio.lowlevel.RunVar[anyio.CapacityLimiter]("picture threads")


def item(items: Sequence[T], index: int) -> T:
    """Take the item that an address names, or answer 404."""
    if not 0 <= index < len(items):
        raise HTTPException(404)
    return items[index]


async def picture(pictures: Pictures, source: SlideSource, kind: str, *where: int) -> Response:
    """Answer with one of a `Pyramid`'s pictures."""
    if _PICTURE_THREADS.get(None) is None:
        _PICTURE_THREADS.set(anyio.CapacityLimiter((os.cpu_count() or 1) + 4))
    jpeg = await anyio.to_thread.run_sync(pictures.jpeg, source, kind, *where, limiter=_PICTURE_THREADS.get())
    if jpeg is None:
        raise HTTPException(404)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def slide_site(parts: Sequence[Sequence[SlideSource]], pictures: Pictures) -> FastAPI:
    """Serve the page, and each part's slides by number alone. The caller adds `/session`, which fills the page."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_exception_handler(PolyPathError, _fault)
    app.add_exception_handler(OSError, _fault)
    files = {file.relative_to(_STATIC).as_posix(): file for file in _STATIC.rglob("*") if file.suffix in _MEDIA_TYPES}

    @app.get("/parts/{part}/slides/{slide}/{level}/{column}/{row}.jpg")
    async def tile(
        part: int, slide: int, level: NonNegativeInt, column: NonNegativeInt, row: NonNegativeInt
    ) -> Response:
        return await picture(pictures, item(item(parts, part), slide), "tile", level, column, row)

    @app.get("/parts/{part}/slides/{slide}/thumbnail.jpg")
    async def thumbnail(part: int, slide: int) -> Response:
        return await picture(pictures, item(item(parts, part), slide), "thumbnail")

    @app.get("/parts/{part}/slides/{slide}")
    def geometry(part: int, slide: int) -> dict[str, object]:
        return pictures.pyramid(item(item(parts, part), slide)).geometry()

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "page.html", media_type="text/html")

    @app.get("/static/{name:path}")
    def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix])

    return app


def _fault(request: Request, error: Exception) -> Response:
    # The message names a file, and a file's name may hold the diagnosis: it goes to the terminal alone.
    _warn_once(str(error))
    return PlainTextResponse("This failed. The server's terminal says why.", 503)


@lru_cache(256)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
