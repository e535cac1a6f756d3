"""Time the whole `polypath embed` command beside the usual pipeline, and LazySlide where it is installed.

    python benchmarks/embed.py SLIDE [--subset 24] [--no-int8]

The usual pipeline is OpenSlide's read_region, a DataLoader and eager float32, with the same encoder and crops. The
baselines are timed on a subset of the patches, once loaded and warm; their start-up is not counted, and ours is.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

from polypath.features.crops import crops_a_side, cut_crops
from polypath.features.reading import read_features
from polypath.hardware import cores
from polypath.hub import local_folder
from polypath.slides.patches import PATCH_PX, read_patch
from polypath.slides.slide import open_slide


def run_embed(slide, encoder, scratch, *options):
    """Give the command's features, its seconds and its peak memory in GB."""
    store = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-m", "polypath", "embed", slide, "--encoder", encoder, "--features", store, *options]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "POLYPATH_CACHE": scratch}) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit("embed failed")
    return read_features(next(Path(store).glob("*.h5"))), seconds, peak / 2**30


class Crops:
    """Crops as TRIDENT reads them: from the best level, then resized."""

    def __init__(self, path, corners, side, crop_px):
        self.path, self.corners, self.side, self.crop_px, self.slide = path, corners, side, crop_px, None

    def __len__(self):
        return len(self.corners)

    def __getitem__(self, index):
        import openslide
        from PIL import Image

        self.slide = self.slide or openslide.OpenSlide(self.path)
        level = self.slide.get_best_level_for_downsample(self.side / 256)
        size = round(self.side / self.slide.level_downsamples[level])
        crop = self.slide.read_region(self.corners[index], level, (size, size)).convert("RGB")
        return np.array(crop.resize((self.crop_px, self.crop_px), Image.Resampling.BILINEAR))


def usual_pipeline(slide, corners, side, network):
    """Give its seconds."""
    from torch.utils.data import DataLoader

    loader = DataLoader(Crops(slide, corners, side, network.crop_px), batch_size=32, num_workers=cores())
    start = time.perf_counter()
    for crops in loader:
        network(crops)
    return time.perf_counter() - start


def lazyslide_pipeline(slide, corners, side, network):
    """Give the seconds of its feature step, in bfloat16, on the same crops."""
    import lazyslide
    import torch
    from wsidata import TileSpec, open_wsi
    from wsidata.io import add_tiles

    def transform(tile):
        from PIL import Image

        return torch.from_numpy(np.array(Image.fromarray(tile).resize(size, Image.Resampling.BILINEAR)))

    size, wsi = (network.crop_px, network.crop_px), open_wsi(slide, reader="openslide", store=None)
    spec = TileSpec.from_wsidata(wsi, tile_px=256, mpp=wsi.properties.mpp * side / 256, tissue_name="tissues")
    add_tiles(wsi, "tiles", np.array(corners), spec, np.zeros(len(corners), int))
    options = {"model_name": "same", "transform": transform, "device": "cpu", "num_workers": cores(), "pbar": False}
    start = time.perf_counter()
    lazyslide.tl.feature_extraction(wsi, network, amp=True, autocast_dtype=torch.bfloat16, **options)
    return time.perf_counter() - start


def cosines(vectors, expected):
    each = (vectors * expected).sum(axis=1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(expected, axis=1)
    return f"cosine to float32 {each.mean():.4f} mean, {each.min():.4f} worst"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--subset", type=int, default=24, help="patches for the baselines; half as many for cosines")
    parser.add_argument("--no-int8", action="store_true")
    arguments = parser.parse_args()
    slide, encoder, folder = arguments.slide, arguments.encoder, local_folder(arguments.encoder)

    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        from PIL import Image

        Image.new("RGB", (PATCH_PX, PATCH_PX), "white").save(blank := f"{scratch}/blank.png")
        for name, options in {"embed": [], **({} if arguments.no_int8 else {"embed --int8": ["--int8"]})}.items():
            first_use = run_embed(blank, encoder, scratch, "--mpp", "1", *options)[1:]  # converts the encoder
            runs[name] = (*run_embed(slide, encoder, scratch, *options), *first_use)

    import torch

    from polypath.features.networks import load_network

    network, features = load_network(folder, encoder), runs["embed"][0]
    total, n = len(features.coords), crops_a_side(network.crop_px)
    chosen = np.unique(np.linspace(0, total - 1, arguments.subset).astype(int))
    side = features.patch_size_level0 / n
    steps = [round(k * side) for k in range(n)]
    corners = [(x + dx, y + dy) for x, y in features.coords[chosen].tolist() for dy in steps for dx in steps]
    with open_slide(slide) as opened, torch.inference_mode():
        same_pixels = (cut_crops(read_patch(opened, *xy), network.crop_px) for xy in features.coords[chosen[::2]])
        expected = np.stack([network(torch.from_numpy(crops)).mean(dim=0).numpy() for crops in same_pixels])
        rates = {"usual pipeline": len(chosen) / usual_pipeline(slide, corners, side, network)}
    if find_spec("lazyslide"):
        rates["LazySlide, bfloat16"] = len(chosen) / lazyslide_pipeline(slide, corners, side, network)

    print(f"{total} patches of {n * n} crops on {cores()} cores; baselines timed on {len(chosen)} patches")
    for name, rate in rates.items():
        print(f"{name}: {rate:.2f} patches/s")
    for name, (made, seconds, peak, converting, converting_peak) in runs.items():
        print(f"{name}: {total / seconds:.2f} patches/s, {peak:.2f} GB, {cosines(made.vectors[chosen[::2]], expected)}")
        print(f"  its first use on a machine adds {converting:.0f} s at most, in {converting_peak:.2f} GB")
        for baseline, rate in rates.items():
            first = total / (seconds + converting) / rate
            print(f"  {total / seconds / rate:.2f}x {baseline} ({first:.2f}x on first use)")


if __name__ == "__main__":
    main()
