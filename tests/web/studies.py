"""A small cohort whose file names, ids and methods all give the answer away, and ways to look at its study."""

import csv
import http.client
import io
import json
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
from PIL import Image

from polypath.demo.svs import write_svs

PATIENCE = 120  # seconds; only a test that fails waits so long
MARKUP = '<img src=x onerror="hacked=1"> & <b>bold</b>'
PARTS = {  # case: label, original, and the texts of the two methods
    "S24-melanoma": ("skin, excision", "- MELANOMA\n- Margins  free", "nevus.", "Seborrheic keratosis"),
    "S24-adenoma": ("colon, biopsy", "Tubular Adenoma", "tubular adenoma.", ""),
    "S24-gastritis": (f"stomach, {MARKUP}", "Chronic gastritis.", MARKUP, "normal mucosa"),
}
METHODS = ("secret-model", "rival-model")
TELLTALES = ("S24", ".svs", "original", *METHODS, "MELANOMA", "Adenoma")


def pattern(width=1300, height=900):
    """Red rises to the right and green downward, so a pixel's colour tells where it is."""
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return np.dstack([x, y, np.full_like(x, 160)]).astype(np.uint8)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_archive(folder):
    """Write slides, cohort.csv and predictions.csv. A part's slides are 700, 800 or 900 px high."""
    cohort, predictions = [], []
    for index, (case, (label, finding, *texts)) in enumerate(PARTS.items()):
        for slide in (f"slides/{case}-1.svs", f"slides/{case}-2.svs"):
            write_svs(folder / slide, pattern(height=700 + 100 * index), mpp=0.5)
            cohort.append({"case": case, "part": "A", "slide": slide, "label": label, "finding": finding})
        for method, text in zip(METHODS, texts, strict=True):
            predictions.append({"case": case, "part": "A", "method": method, "reference": finding, "prediction": text})
    write_csv(folder / "cohort.csv", cohort)
    write_csv(folder / "predictions.csv", predictions)


class Proxy:
    """Stands before a site, and answers some paths in its place.

    Playwright's `page.route` cannot do this job: Chromium starts and stops intercepting a moment after it says so.
    """

    def __init__(self):
        self.faults = {}  # a piece of a path, and an iterator of its answers

    def before(self, site):
        async def app(scope, receive, send):
            answers = (next(each, None) for piece, each in list(self.faults.items()) if piece in scope["path"])
            await (next(answers, None) or site)(scope, receive, send)

        return app


def expect_slide(page, test):
    """Wait until the slide's pixels on screen pass a test: a canvas is drawn some frames after its page changes."""
    end = time.monotonic() + PATIENCE
    while not test(np.asarray(Image.open(io.BytesIO(page.locator("#slide").screenshot())).convert("RGB"), int)):
        assert time.monotonic() < end, "the slide on screen is not as expected"


def ask(url, changes=None):
    """GET an address exactly as written, or PATCH it with changes."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
    method, body = ("GET", None) if changes is None else ("PATCH", json.dumps(changes))
    connection.request(method, address.path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return SimpleNamespace(status=response.status, headers=response.headers, body=body, json=lambda: json.loads(body))
