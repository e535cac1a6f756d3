"""Listening for browsers, and the links that lead them here."""

import ipaddress
import logging
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from polypath.errors import PolyPathError
from polypath.web.access import SecretLinks
from polypath.web.defaults import HOST

log = logging.getLogger(__name__)


@contextmanager
def running(apps: Mapping[str, ASGIApp], host: str = HOST, port: int = 0) -> Iterator[str]:
    """Serve each app under its secret while the block runs, and give the server's address. Port 0 is any free one."""
    # No access log, since every address holds a secret. A thread, since a notebook's own has an event loop already.
    config = uvicorn.Config(
        SecretLinks(apps), ws="none", lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    with _listen(host, port) as listener:
        served = address(host, listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield served
        finally:
            server.should_exit = True
            thread.join()


def wait_for_interrupt() -> None:
    """Return when the user presses Ctrl+C."""
    with suppress(KeyboardInterrupt):
        log.info("Press Ctrl+C to stop.")
        while True:
            time.sleep(3600)


def address(host: str, port: int) -> str:
    """The address at which a browser finds a server that listens there."""
    if host in ("", "0.0.0.0", "::"):  # every interface
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def link(url: str, secret: str) -> str:
    """A secret link to the server at `url`."""
    return f"{url.rstrip('/')}/{secret}/"


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise PolyPathError(f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host.") from error
    # Connections inherit this. Without it each small answer waits 40 ms for the browser to acknowledge its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("Links and slides will cross the network unencrypted. Reach remote raters through a TLS proxy.")
    return listener
