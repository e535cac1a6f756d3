"""Compose a cohort whose findings say on how many slides a lesion lies, from a bank of labelled tiles.

    python benchmarks/counting_cohort.py BANK OUT

BANK holds features.npy and tiles.csv (patient, tissue, split), with benign and carcinoma tiles. The text is templated.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

PARTS = {"train": 600, "validation": 60, "test": 150}


def compose(rng, donors, features):
    """Give the patches of 2 to 6 slides, and how many of those have carcinoma on one or two patches."""
    benign, tumour = (donors[tissue][rng.integers(len(donors[tissue]))] for tissue in ("benign", "carcinoma"))
    slides = [rng.choice(benign, (rng.integers(3, 7), 9)) for _ in range(rng.integers(2, 7))]
    involved = rng.integers(len(slides) + 1)
    for tiles in slides[:involved]:
        tiles[rng.integers(len(tiles), size=2)] = rng.choice(tumour, (2, 9))
    return [features[tiles].mean(1) for tiles in slides], involved


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bank", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    tiles, features = pd.read_csv(args.bank / "tiles.csv"), np.load(args.bank / "features.npy").astype("f4")
    args.out.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(0), []
    for split, parts in PARTS.items():
        by_tissue = tiles[tiles.split == split].groupby("tissue")
        donors = {tissue: list(each.groupby("patient").groups.values()) for tissue, each in by_tissue}
        for number in range(parts):
            slides, involved = compose(rng, donors, features)
            finding = f"adenocarcinoma in {involved} of {len(slides)} cores." if involved else "benign mucosa."
            for block, vectors in enumerate(slides):
                name = f"{split}-{number}-{block}.h5"
                with h5py.File(args.out / name, "w") as file:
                    file["features"] = vectors
                rows.append((f"{split}-{number}", "A", name, "colon, biopsy", finding, split))
    columns = ["case", "part", "slide", "label", "finding", "split"]
    pd.DataFrame(rows, columns=columns).to_csv(args.out / "cohort.csv", index=False)


if __name__ == "__main__":
    main()
