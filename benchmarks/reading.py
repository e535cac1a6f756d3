"""Time reading patches and viewer tiles beside fastslide and OpenSlide, and compare the pixels.

    python benchmarks/reading.py 20x.svs 40x.svs

Every reader gets the same patches in the same order, the same threads and a newly opened file. The rivals read the
level that PolyPath reads, which is faster than the one that OpenSlide would pick, and area-average it with OpenCV.
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import fastslide
import numpy as np
import openslide
from openslide.deepzoom import DeepZoomGenerator

from polypath.slides.patches import PATCH_PX, find_patches, read_patch
from polypath.slides.pyramid import Box
from polypath.slides.resampling import COARSER
from polypath.slides.slide import open_slide

TILE = 256


def best_rates(readers, items, threads, clock, repeats=3):
    """Items a second for each reader; they take turns, so that a busy spell hurts them alike."""
    rates = dict.fromkeys(readers, 0.0)
    for _ in range(repeats):
        for name, reader in readers.items():
            with reader() as read, ThreadPoolExecutor(threads) as pool:
                start = clock()
                for _ in pool.map(read, items):
                    pass
                rates[name] = max(rates[name], len(items) / (clock() - start))
    return rates


class Patches:
    def __init__(self, path, count):
        self.path = path
        with open_slide(path) as slide, openslide.OpenSlide(path) as other:
            grid = find_patches(slide)
            self.size = grid.size_level0
            inside = grid.coords[(grid.coords + self.size + 8 < (slide.width, slide.height)).all(axis=1)]
            self.coords = inside[:count].tolist()
            self.level = other.get_best_level_for_downsample(COARSER / slide.mpp)
            self.stated = other.level_downsamples[self.level]

    def box(self, x, y):
        return Box.nearest(*(edge / round(self.stated) for edge in (x, y, x + self.size, y + self.size)))

    @contextmanager
    def polypath(self):
        with open_slide(self.path) as slide:
            yield lambda at: read_patch(slide, *at)

    @contextmanager
    def fastslide(self):
        def read(at):
            box = self.box(*at)
            return self.shrunk(slide.read_region(box[:2], self.level, (box.width, box.height)).numpy())

        with fastslide.FastSlide.from_file_path(str(self.path)) as slide:
            yield read

    @contextmanager
    def openslide(self):
        def read(at):
            box = self.box(*at)
            location = [round(edge * self.stated) for edge in box[:2]]
            region = slide.read_region(location, self.level, (box.width, box.height))
            return self.shrunk(np.asarray(region.convert("RGB")))

        with openslide.OpenSlide(self.path) as slide:
            yield read

    def shrunk(self, pixels):
        return cv2.resize(pixels, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)

    def differences(self, count=12):
        """Mean grey levels from OpenSlide, where it reads whole pixels of the level and so does not blur them."""

        def misalignment(at):
            return sum(abs(edge * self.stated - round(edge * self.stated)) for edge in self.box(*at)[:2])

        shuffled = np.random.default_rng(0).permutation(self.coords).tolist()
        with self.polypath() as ours, self.openslide() as theirs:
            return [cv2.absdiff(ours(at), theirs(at)).mean() for at in sorted(shuffled, key=misalignment)[:count]]


class Tiles:
    """A screenful of tiles at the slide's centre, at each of the seven highest powers."""

    def __init__(self, path):
        self.path, self.addresses = path, []
        with openslide.OpenSlide(path) as slide:
            for zoom in range(7):
                columns, rows = (side // (TILE << zoom) for side in slide.dimensions)
                across = range(max(columns // 2 - 4, 0), min(columns // 2 + 4, columns))
                down = range(max(rows // 2 - 2, 0), min(rows // 2 + 3, rows))
                self.addresses += [(zoom, column, row) for row in down for column in across]

    @contextmanager
    def polypath(self):
        def read(address):
            zoom, column, row = address
            return slide.read(column * TILE << zoom, row * TILE << zoom, TILE << zoom, TILE << zoom, TILE, TILE)

        with open_slide(self.path) as slide:
            yield read

    @contextmanager
    def deep_zoom(self):
        with openslide.OpenSlide(self.path) as slide:
            tiles = DeepZoomGenerator(slide, TILE, overlap=0)
            yield lambda address: tiles.get_tile(tiles.level_count - 1 - address[0], address[1:])


def show(what, rates):
    ours = rates.pop("PolyPath")
    rivals = "; ".join(f"{name} {rate:.0f} ({ours / rate:.1f}x)" for name, rate in rates.items())
    print(f"  {what} a second: PolyPath {ours:.0f}; {rivals}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slides", type=Path, nargs="+")
    parser.add_argument("--patches", type=int, default=150, help="the most to read from a slide")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    arguments = parser.parse_args()
    timing = arguments.threads, time.process_time if arguments.cpu_time else time.perf_counter
    cv2.setNumThreads(1)
    for path in arguments.slides:
        patches, tiles = Patches(path, arguments.patches), Tiles(path)
        print(f"{path.name}: {PATCH_PX / patches.size:.4g} µm/px, {len(patches.coords)} patches, {timing[0]} threads")
        readers = {"PolyPath": patches.polypath, "fastslide": patches.fastslide, "OpenSlide": patches.openslide}
        show("patches", best_rates(readers, patches.coords, *timing))
        differences = patches.differences()
        print(f"  grey levels from OpenSlide: mean {np.mean(differences):.2f}, worst patch {max(differences):.2f}")
        readers = {"PolyPath": tiles.polypath, "DeepZoomGenerator": tiles.deep_zoom}
        show("viewer tiles", best_rates(readers, tiles.addresses, *timing))


if __name__ == "__main__":
    main()
