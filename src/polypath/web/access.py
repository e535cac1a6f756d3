"""The secret links, and the headers that keep a page to itself."""

import hashlib
from collections.abc import Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LARGEST_BODY = 100_000  # bytes; the longest comment takes a third of this
_HEADERS = {
    # OpenSeadragon adds a style element and decodes tiles in a worker.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; worker-src blob:; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def fingerprint(secret: str) -> str:
    """Stand in for a secret without giving it away, not even by the time that a comparison takes."""
    return hashlib.sha256(secret.encode()).hexdigest()


class SecretLinks:
    """Pass `/any/prefix/SECRET/rest` to that secret's own app as `/rest`, and refuse everything else.

    The pages use relative addresses alone, so a proxy may keep its prefix or strip it, and nothing needs to be told.
    """

    def __init__(self, apps: Mapping[str, ASGIApp]) -> None:
        self._apps = {fingerprint(secret): app for secret, app in apps.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app, path = self._choose(scope)
        await app({**scope, "path": path}, receive, send_with_headers)

    def _choose(self, scope: Scope) -> tuple[ASGIApp, str]:
        segments = scope["path"].split("/")
        for index, segment in enumerate(segments):
            if app := self._apps.get(fingerprint(segment)):
                if index == len(segments) - 1:
                    return RedirectResponse(f"{segment}/"), ""
                if int(Headers(scope=scope).get("content-length", 0)) > _LARGEST_BODY:
                    return PlainTextResponse("The request is too large.", 413), ""
                return app, "/" + "/".join(segments[index + 1 :])
        return PlainTextResponse("This link is not valid. Check that you copied all of it.", 404), ""
