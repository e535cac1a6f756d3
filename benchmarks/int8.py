"""Measure what `embed --int8` costs a tissue classifier, on donors that it was not trained on.

    python benchmarks/int8.py TILES

TILES holds `tiles.csv` (file, tissue, patient) and its 224 px pictures. Every tile is encoded with and without int8.
A logistic regression is fitted to each kind of feature in five folds that keep donors whole; nothing is tuned.
Intervals resample donors, and differences are paired by tile.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from polypath.features.crops import crops_a_side
from polypath.features.encoder import load_encoder
from polypath.features.vectors import EncoderSettings
from polypath.metrics.statistics import bootstrap_mean


def encode(crops, encoder, int8):
    runtime = load_encoder(EncoderSettings(encoder=encoder, int8=int8))
    whole_rows = np.concatenate([crops, crops[: -len(crops) % crops_a_side(runtime.crop_px)]])
    return runtime.encode_crops(whole_rows)[: len(crops)]


def classify(vectors, tiles):
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_predict(classifier, vectors, tiles.tissue.to_numpy(str), groups=tiles.patient, cv=GroupKFold(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tiles", type=Path)
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    given = parser.parse_args()
    tiles = pd.read_csv(given.tiles / "tiles.csv", dtype=str)
    crops = np.stack([np.asarray(Image.open(given.tiles / file).convert("RGB")) for file in tiles.file])
    features = {"default": encode(crops, given.encoder, False), "int8": encode(crops, given.encoder, True)}
    if (given.tiles / "features.npy").is_file():
        features["features.npy"] = np.load(given.tiles / "features.npy").astype(np.float32)

    cosine = (normalize(features["default"]) * normalize(features["int8"])).sum(axis=1)
    print(f"{len(tiles)} tiles of {tiles.patient.nunique()} donors, in {tiles.tissue.nunique()} classes")
    print(f"cosine of int8 to the default: {cosine.mean():.4f} mean, {cosine.min():.4f} worst")
    right = {name: 1.0 * (classify(vectors, tiles) == tiles.tissue) for name, vectors in features.items()}
    for name, each in right.items():
        accuracy, change = (bootstrap_mean(values, tiles.patient) for values in (each, right["int8"] - each))
        print(f"{name}: accuracy {accuracy.text()}" + (f"; int8 minus this {change.text('+.3f')}" * (name != "int8")))


if __name__ == "__main__":
    main()
