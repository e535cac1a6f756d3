"""Ten raters pan one large slide: our tiles against OpenSlide's DeepZoomGenerator, behind the same server.

    python benchmarks/tiles.py LARGE_SLIDE

Each rater has a private link to a real study, five connections as in the page, and a 1920 x 1080 field that moves
half its width at a time at 20X, 10X, 40X and 2X, with no pause; after each move the rater saves a score. Both sides
serve the same 512 px tiles at the same JPEG quality, from a fresh server in its own process, in alternating rounds.
"""

import argparse
import http.client
import json
import math
import multiprocessing
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import openslide
from openslide.deepzoom import DeepZoomGenerator

from polypath.cohort.parts import Part, SlideSource
from polypath.web.server import running
from polypath.web.study.blinding import shuffled
from polypath.web.study.serving import study_sites
from polypath.web.study.store import SampledPart, Study, write_study
from polypath.web.tiles import TILE_PX, Pictures, Pyramid

RATERS, CONNECTIONS = 10, 5
FIELD = 1920, 1080
POWERS = 20, 10, 40, 2


class DeepZoom(Pyramid):
    def __init__(self, source):
        super().__init__(source)
        self.generator = DeepZoomGenerator(openslide.OpenSlide(source.path), tile_size=TILE_PX, overlap=0)

    def tile(self, level, column, row):
        return np.asarray(self.generator.get_tile(self.generator.level_count - 1 - level, (column, row)))


def serve(study, pyramid, pipe):
    with running(study_sites(Study(study), Pictures(pyramid))) as url:
        start = time.process_time()
        pipe.send(url)
        pipe.recv()
        pipe.send(time.process_time() - start)


def fields(pyramid, seed, moves):
    """The tiles that each field adds to those which the rater's browser holds."""
    chance, held, slide = random.Random(seed), set(), pyramid.slide
    for power in POWERS:
        level = min(max(round(math.log2(10 / power / slide.mpp)), 0), pyramid.levels - 1)
        width, height = slide.width >> level, slide.height >> level
        x, y = (chance.uniform(0.3, 0.7) * side for side in (width, height))
        heading = chance.uniform(0, math.tau)
        for _ in range(moves):
            tiles = {(level, i, j) for i in covering(x, FIELD[0], width) for j in covering(y, FIELD[1], height)}
            yield sorted(tiles - held)
            held |= tiles
            x, y = (x + math.cos(heading) * FIELD[0] / 2) % width, (y + math.sin(heading) * FIELD[0] / 2) % height


def covering(centre, extent, side):
    return range(int(max(centre - extent / 2, 0)) // TILE_PX, int(min(centre + extent / 2, side - 1)) // TILE_PX + 1)


def pan(url, secret, walk):
    """Give each request's kind, success and seconds."""
    local = threading.local()

    def ask(method, path, body=None):
        if not hasattr(local, "connection") or time.perf_counter() - local.used > 4:  # the server closes idle ones
            local.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        start = time.perf_counter()
        try:
            local.connection.request(method, f"/{secret}/parts/0/{path}", body, {"Content-Type": "application/json"})
            response = local.connection.getresponse()
            succeeded = bool(response.read()) and response.status == 200
        except (OSError, http.client.HTTPException):
            succeeded = False
        local.used = time.perf_counter()
        return method, succeeded, local.used - start

    requests = []
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for tiles in walk:
            requests += pool.map(lambda tile: ask("GET", "slides/0/{}/{}/{}.jpg".format(*tile)), tiles)
            requests.append(ask("PATCH", "texts/0", json.dumps({"score": 1 + len(requests) % 5})))
    return requests


def measure(study, pyramid, walks):
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    server = context.Process(target=serve, args=(study, pyramid, far_end), daemon=True)
    server.start()
    far_end.close()
    url, start = pipe.recv(), time.perf_counter()
    with ThreadPoolExecutor(RATERS) as raters:
        each = raters.map(pan, [url] * RATERS, Study(study).rater_secrets().values(), walks)
        requests = [request for rater in each for request in rater]
    seconds = time.perf_counter() - start
    pipe.send("stop")
    cpu_seconds = pipe.recv()
    server.join()
    tiles, saves = ([took for method, _, took in requests if method == kind] for kind in ("GET", "PATCH"))
    return {
        "tiles": len(tiles),
        "failed": sum(not succeeded for _, succeeded, _ in requests),
        "tiles/s": len(tiles) / seconds,
        "CPU ms/tile": 1000 * cpu_seconds / len(tiles),
        "tile p95 ms": 1000 * np.percentile(tiles, 95),
        "save p95 ms": 1000 * np.percentile(saves, 95),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--moves", type=int, default=4, help="fields at each magnification")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    source, texts = SlideSource(arguments.slide), {"original": "An example."}
    walks = [list(fields(Pyramid(source), seed, arguments.moves)) for seed in range(RATERS)]
    sample = [SampledPart(Part("1", "A", (source,)), "", texts, texts)]
    rounds = {"PolyPath": [], "DeepZoomGenerator": []}
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.sqlite")
        write_study(study, sample, {f"rater-{number}": shuffled(sample) for number in range(RATERS)})
        for _ in range(arguments.rounds):
            for name, pyramid in zip(rounds, (Pyramid, DeepZoom), strict=True):
                rounds[name].append(measure(study, pyramid, walks))
                print(
                    f"{name:18}",
                    *(f"{round(value, 1):g} {key};" for key, value in rounds[name][-1].items()),
                    flush=True,
                )

    for key, sides in ("tiles/s", rounds.values()), ("CPU ms/tile", reversed(rounds.values())):
        ratio = statistics.median(first[key] / second[key] for first, second in zip(*sides, strict=True))
        print(f"By {key}, PolyPath is {ratio:.2f}x as fast (median of {arguments.rounds} rounds).")
    print(
        f"{len({tile for walk in walks for field in walk for tile in field})} tiles differ; the rest come from cache."
    )
    sys.exit(any(result["failed"] for results in rounds.values() for result in results))


if __name__ == "__main__":
    main()
