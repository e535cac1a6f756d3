"""Time reading patches beside fastslide and OpenSlide, by the clock on all the cores, and compare the pixels.

    python benchmarks/reading.py 20x.svs 40x.svs

Every reader gets the same patches in row-major order and a newly opened file. PolyPath reads as `embed` does, in one
thread a core; each rival is timed both so and in one thread. The rivals read the level that PolyPath reads, which is
faster than the one that OpenSlide would pick, and area-average it with OpenCV.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import fastslide
import numpy as np
import openslide

from polypath.hardware import cores
from polypath.slides.patches import PATCH_PX, find_patches, read_patch
from polypath.slides.pyramid import Box
from polypath.slides.resampling import COARSER
from polypath.slides.slide import open_slide

ROUNDS = 3
COMPARED = 8  # patches
ONE_READ = 4096  # OpenSlide splits a longer read, and places each piece anew


class Readers:
    def __init__(self, path):
        self.path = path
        with open_slide(path) as slide, openslide.OpenSlide(path) as other:
            grid = find_patches(slide)
            self.size = grid.size_level0
            self.coords = grid.coords[(grid.coords + self.size + 8 < (slide.width, slide.height)).all(axis=1)].tolist()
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
            return shrunk(slide.read_region(box[:2], self.level, (box.width, box.height)).numpy())

        with fastslide.FastSlide.from_file_path(str(self.path)) as slide:
            yield read

    @contextmanager
    def openslide(self):
        with openslide.OpenSlide(self.path) as slide:
            yield lambda at: shrunk(self.region(slide, self.box(*at)))

    def region(self, slide, box):
        location = [round(edge * self.stated) for edge in box[:2]]
        return np.asarray(slide.read_region(location, self.level, (box.width, box.height)).convert("RGB"))

    def aligned_start(self, edge, end):
        """Give where in the level to start a read of `edge` to `end`, and by how many pixels OpenSlide will miss it.

        It takes whole level-0 positions, and blurs the level's pixels where one falls between them.
        """
        starts = np.arange(edge, max(end - ONE_READ, 0) - 1, -1)
        misses = abs(starts - np.round(starts * self.stated) / self.stated).round(3)
        return int(starts[misses.argmin()]), misses.min()

    def compare(self):
        apart = []
        with self.polypath() as ours, openslide.OpenSlide(self.path) as slide:
            for at in np.random.default_rng(0).permutation(self.coords).tolist():
                box = self.box(*at)
                (left, across), (top, down) = self.aligned_start(*box[::2]), self.aligned_start(*box[1::2])
                if len(apart) < COMPARED and not across + down:
                    wider = Box(left, top, box.right, box.bottom)
                    apart.append(cv2.absdiff(ours(at), shrunk(self.region(slide, wider)[box.within(wider)])).mean())
        worst = f"{max(apart):.2f} in the worst of {len(apart)} patches"
        print(f"  grey levels from an aligned OpenSlide read: {np.mean(apart):.2f} on average, {worst}")


def shrunk(pixels):
    return cv2.resize(pixels, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)


def rate(reader, threads, coords):
    with reader() as read, ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        for _ in pool.map(read, coords):
            pass
        return len(coords) / (time.perf_counter() - start)


def race(readers, coords):
    """The readers take turns, so that a busy spell hurts them alike."""
    rivals = [(rival, threads) for rival in (readers.fastslide, readers.openslide) for threads in sorted({cores(), 1})]
    runners = [(readers.polypath, cores()), *rivals]
    rates = np.median([[rate(*runner, coords) for runner in runners] for _ in range(ROUNDS)], axis=0)
    for (reader, threads), each in zip(runners, rates, strict=True):
        print(f"  {reader.__name__}, threads={threads}: {each:.0f} patches/s; PolyPath is {rates[0] / each:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slides", type=Path, nargs="+")
    parser.add_argument("--patches", type=int, default=80, help="how many to time, from the middle of each slide")
    given = parser.parse_args()
    for path in given.slides:
        readers = Readers(path)
        coords = readers.coords[max(len(readers.coords) - given.patches, 0) // 2 :][: given.patches]
        print(f"{path.name}: {PATCH_PX / readers.size:.4g} µm/px, {len(coords)} patches, median of {ROUNDS} rounds")
        race(readers, coords)
        readers.compare()


if __name__ == "__main__":
    main()
