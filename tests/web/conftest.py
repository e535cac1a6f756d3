import random
import shutil
import signal
import subprocess
import sys

import pytest

import polypath
from polypath.web.server import running
from polypath.web.study.serving import study_sites
from polypath.web.study.store import Study
from tests.web.studies import PATIENCE, Proxy, write_archive

QUIET_CHROMIUM = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


@pytest.fixture(scope="session")
def drawn_archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder)
    return folder


@pytest.fixture
def archive(drawn_archive, tmp_path):
    """Slides, a cohort and predictions that a test may change."""
    return shutil.copytree(drawn_archive, tmp_path / "my archive #1")


@pytest.fixture
def study(archive, monkeypatch):
    chance = random.Random(0)
    monkeypatch.setattr(random, "SystemRandom", lambda: chance)  # the raters' orders are the same in every run
    path = archive / "study.sqlite"
    polypath.create_study(archive / "cohort.csv", archive / "predictions.csv", path, raters=["one", "two"], parts=3)
    return path


@pytest.fixture
def proxy():
    return Proxy()


@pytest.fixture
def links(study, proxy):
    """The study's links, while it is served."""
    sites = {secret: proxy.before(site) for secret, site in study_sites(Study(study)).items()}
    with running(sites) as url:
        yield polypath.study_links(study, url)


@pytest.fixture
def start_polypath():
    """Start a command that serves, and give the process and the first link that it prints."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "polypath", *map(str, arguments)]
        # A test run that was started in the background would pass on its deafness to Ctrl+C.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        signal.signal(signal.SIGINT, before)
        return processes[-1], processes[-1].stdout.readline().split()[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")  # no longer, since Playwright takes over the thread's event loop
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM.split())


@pytest.fixture
def visit(chromium):
    """Open a link in a new browser profile. No page may throw, or ask any other server for anything."""
    pages = []

    def open_page(link):
        page = chromium.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        page.origin, page.addresses, page.errors, page.exceptions = "/".join(link.split("/")[:3]) + "/", [], [], []
        page.on("request", lambda request: page.addresses.append(request.url.removeprefix("blob:")))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.exceptions.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.set_default_timeout(PATIENCE * 1000)
        pages.append(page)
        page.goto(link)
        return page

    yield open_page
    for page in pages:
        page.close()
    for page in pages:
        assert not page.exceptions
        assert all(address.startswith(page.origin) for address in page.addresses)
