"""Time the whole `polypath embed` command, plain and in int8, beside the usual pipeline and LazySlide.

    python benchmarks/embed.py SLIDE [--lazyslide PYTHON] [--sample 36]

The usual pipeline is OpenSlide's read_region, a DataLoader and eager float32. LazySlide runs in bfloat16, with or
without loader processes, whichever is faster. Both get our encoder and our crops. They are timed on an even sample of
the patches, once loaded and warm; so their start-up, tissue detection and writing are not counted, and ours are.
PYTHON is that of an environment with LazySlide and PolyPath.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from polypath.features.crops import crops_a_side, cut_crops
from polypath.features.reading import read_features
from polypath.hardware import cores
from polypath.hub import local_folder
from polypath.slides.patches import PATCH_PX, find_patches, read_patch
from polypath.slides.slide import open_slide

CHECKED = 12  # patches whose vectors are compared with float32


def run_embed(slide, encoder, scratch, *options):
    """Give the command's features, its seconds and its peak memory in GB."""
    store = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-m", "polypath", "embed", slide, "--encoder", encoder, "--features", store, *options]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "POLYPATH_CACHE": scratch})
    _, failed, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if failed:
        sys.exit("embed failed")
    return read_features(next(Path(store).glob("*.h5"))), seconds, usage.ru_maxrss / 2**20


def evenly(total, count):
    return np.unique(np.linspace(0, total - 1, count).astype(int))


class Baselines:
    """Patches a second, on the crops of a sample of the slide's patches."""

    def __init__(self, slide, encoder, sample):
        from polypath.features.networks import load_network

        self.path, self.network = slide, load_network(local_folder(encoder), encoder)
        with open_slide(slide) as opened:
            grid = find_patches(opened)
        n, coords = crops_a_side(self.network.crop_px), grid.coords[evenly(len(grid.coords), sample)].tolist()
        self.side, self.patches = grid.size_level0 / n, len(coords)
        steps = [round(k * self.side) for k in range(n)]
        self.corners = [(x + dx, y + dy) for x, y in coords for dy in steps for dx in steps]

    def rate(self, seconds_for):
        seconds_for(self.corners[:4])
        return self.patches / seconds_for(self.corners)

    def usual(self, corners):
        import torch

        crops = Crops(self.path, corners, self.side, self.network.crop_px)
        start = time.perf_counter()
        with torch.inference_mode():
            for batch in torch.utils.data.DataLoader(crops, batch_size=32, num_workers=cores()):
                self.network(batch)
        return time.perf_counter() - start

    def lazyslide(self, corners, workers):
        import lazyslide
        import torch
        from wsidata import TileSpec, open_wsi
        from wsidata.io import add_tiles

        def transform(tile):
            return torch.from_numpy(resized(Image.fromarray(tile), self.network.crop_px))

        wsi = open_wsi(self.path, reader="openslide", store=None)
        spec = TileSpec.from_wsidata(wsi, tile_px=256, mpp=wsi.properties.mpp * self.side / 256, tissue_name="tissues")
        add_tiles(wsi, "tiles", np.array(corners), spec, np.zeros(len(corners), int))
        options = {"model_name": "same", "transform": transform, "device": "cpu", "num_workers": workers, "pbar": False}
        start = time.perf_counter()
        lazyslide.tl.feature_extraction(wsi, self.network, amp=True, autocast_dtype=torch.bfloat16, **options)
        return time.perf_counter() - start

    def float32(self, coords):
        """Give the true vectors of these patches."""
        import torch

        with open_slide(self.path) as slide, torch.inference_mode():
            patches = (cut_crops(read_patch(slide, x, y), self.network.crop_px) for x, y in coords.tolist())
            return np.stack([self.network(torch.from_numpy(crops)).mean(dim=0).numpy() for crops in patches])


class Crops:
    """Crops as TRIDENT reads them: from the best level, then resized."""

    def __init__(self, path, corners, side, crop_px):
        self.path, self.corners, self.side, self.crop_px, self.slide = path, corners, side, crop_px, None

    def __len__(self):
        return len(self.corners)

    def __getitem__(self, index):
        import openslide

        self.slide = self.slide or openslide.OpenSlide(self.path)
        level = self.slide.get_best_level_for_downsample(self.side / 256)
        size = round(self.side / self.slide.level_downsamples[level])
        return resized(self.slide.read_region(self.corners[index], level, (size, size)).convert("RGB"), self.crop_px)


def resized(crop, side):
    return np.array(crop.resize((side, side), Image.Resampling.BILINEAR))


def cosines(vectors, expected):
    each = (vectors * expected).sum(axis=1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(expected, axis=1)
    return f"cosine to float32 {each.mean():.4f} mean, {each.min():.4f} worst"


def compare(slide, encoder, sample, lazyslide):
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        Image.new("RGB", (PATCH_PX, PATCH_PX), "white").save(blank := f"{scratch}/blank.png")
        for name, options in {"embed": [], "embed --int8": ["--int8"]}.items():
            first_use = run_embed(blank, encoder, scratch, "--mpp", "1", *options)[1:]  # converts the encoder
            runs[name] = (*run_embed(slide, encoder, scratch, *options), *first_use)

    baselines, coords = Baselines(slide, encoder, sample), runs["embed"][0].coords
    rates = {"the usual pipeline": baselines.rate(baselines.usual)}
    if lazyslide:
        peer = [lazyslide, __file__, slide, "--encoder", encoder, "--sample", str(sample), "--as-lazyslide"]
        rates["LazySlide"] = float(subprocess.check_output(peer).split()[-1])
    checked = evenly(len(coords), CHECKED)
    expected = baselines.float32(coords[checked])

    print(f"{len(coords)} patches on {cores()} cores; the baselines were timed on {baselines.patches} of them")
    for name, rate in rates.items():
        print(f"{name}: {rate:.2f} patches/s")
    for name, (made, seconds, peak, converting, converting_peak) in runs.items():
        ours, at_first = len(coords) / seconds, len(coords) / (seconds + converting)
        print(f"{name}: {ours:.2f} patches/s, {peak:.2f} GB, {cosines(made.vectors[checked], expected)}")
        print(f"  its first use on a machine adds {converting:.0f} s at most, in {converting_peak:.2f} GB")
        for baseline, rate in rates.items():
            print(f"  {ours / rate:.2f}x {baseline} ({at_first / rate:.2f}x on first use)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--sample", type=int, default=36, help="patches on which the baselines are timed")
    parser.add_argument("--lazyslide", metavar="PYTHON")
    parser.add_argument("--as-lazyslide", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_lazyslide:
        peer = Baselines(given.slide, given.encoder, given.sample)
        print(max(peer.rate(partial(peer.lazyslide, workers=workers)) for workers in (0, cores())))
    else:
        compare(given.slide, given.encoder, given.sample, given.lazyslide)


if __name__ == "__main__":
    main()
