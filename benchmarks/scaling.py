"""Time each stage at one size and at ten times the slides, parts or patches, and give its peak memory.

    python benchmarks/scaling.py [STAGE...] [--cpu-time]

Each row is a new process that makes the stage's Python call on a small input, so that start-up is behind it, then at
1x and at 10x. The models are tiny and random, so that PolyPath's own work is what grows.
"""

import argparse
import logging
import os
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import polypath

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # the tests know how to make tiny models

LABEL, FINDINGS = "colon, biopsy", ("benign mucosa; negative for carcinoma.", "invasive carcinoma.")
BATCH = 8


def write_table(path, rows):
    import pandas as pd

    pd.DataFrame(rows).to_csv(path, index=False)


def row(number, **more):
    return {"case": f"S{number}", "part": "A", "label": LABEL, "finding": FINDINGS[number % 2], **more}


def make_models(folder):
    from polypath.features.encoder import load_encoder
    from polypath.features.vectors import EncoderSettings
    from tests.features.tiny import tiny_encoder
    from tests.model.tiny import tiny_language_model

    load_encoder(EncoderSettings(encoder=str(tiny_encoder(folder / "encoder"))))  # converts it, once for all
    tiny_language_model(folder / "language")
    make_features(folder, parts=60)
    shutil.move(train(folder, folder, steps=100), folder / "model")


def make_slides(folder, slides=1, patches=10, mpp=1):
    """Tissue from edge to edge."""
    import cv2
    import numpy as np

    from polypath.demo.svs import write_svs

    grain = np.random.default_rng(0).normal((200, 120, 180), 25, (48, 48, 3)).clip(0, 255).astype(np.uint8)
    rows = max(rows for rows in range(1, int(patches**0.5) + 1) if patches % rows == 0)
    pixels = np.tile(cv2.resize(grain, (768 // mpp, 768 // mpp)), (rows, patches // rows, 1))
    write_svs(folder / "0.svs", pixels, mpp)
    for number in range(1, slides):
        os.link(folder / "0.svs", folder / f"{number}.svs")


def make_archive(folder, parts):
    """Files that are only named like slides, the reports, and the table that they make."""
    (folder / "scans").mkdir()
    rows = [row(number, slide=f"scans/S{number}_A1.svs") for number in range(parts)]
    for number, each in enumerate(rows):
        with (folder / each["slide"]).open("wb") as slide:
            slide.truncate(number + 1)
    reports = [{"case": each["case"], "text": f"FINAL DIAGNOSIS:\nA. {LABEL}:\n- {each['finding']}"} for each in rows]
    write_table(folder / "reports.csv", reports)
    write_table(folder / "cohort.csv", rows)


def make_features(folder, parts=1, slides=1, patches=20):
    from tests.model.tiny import write_slide

    rows = []
    for number in range(parts * slides):
        part = number // slides
        file = write_slide(folder / f"{number}.h5", patches, lesion=1 if part % 2 else None, seed=number)
        rows.append(row(part, slide=file.name, split="validation" if part % 10 > 7 else "train"))
    write_table(folder / "cohort.csv", rows)


def make_predictions(folder, parts):
    texts = [f"{FINDINGS[number % 3 % 2]} size {number} mm." for number in range(parts)]
    rows = [row(n, method="polypath", n_slides=1 + n % 12, prediction=texts[n - n % 4]) for n in range(parts)]
    write_table(folder / "predictions.csv", [each | {"reference": t} for each, t in zip(rows, texts, strict=True)])


def inspect(folder, models):
    assert all(found.patches for found in polypath.inspect(folder))


def embed(folder, models):
    assert polypath.embed(folder, folder / "out", encoder=str(models / "encoder")).new


def cohort(folder, models):
    pattern, out = "{case}_{part}{block}", folder / "out.csv"
    assert not polypath.build_cohort(folder / "scans", folder / "reports.csv", pattern=pattern, out=out).omissions


def split(folder, models):
    polypath.split(folder / "cohort.csv", folder / "out.csv")


def train(folder, models, steps=None):
    """One pass over the cohort."""
    steps = steps or len(list(folder.glob("*.h5"))) // BATCH
    config = {"language_model": models / "language", "steps": steps, "batch_size": BATCH, "learning_rate": 0.002}
    polypath.train(folder / "cohort.csv", folder / "out", config=config)
    return folder / "out"


def predict(folder, models):
    polypath.predict(models / "model", folder / "cohort.csv", folder / "out.csv", split="all")


def evaluate(folder, models):
    str(polypath.evaluate(folder / "predictions.csv"))  # as the command prints it, with intervals


def report(folder, models):
    assert polypath.load(models / "model").report(sorted(folder.glob("*.h5")), label=LABEL).patches


ROWS = [  # the stage, what makes its input, what grows, and how many of those are 1x
    (inspect, partial(make_slides, patches=40, mpp=8), "slides", 10),
    (inspect, partial(make_slides, mpp=8), "patches", 400),
    (embed, make_slides, "slides", 5),
    (embed, make_slides, "patches", 30),
    (cohort, make_archive, "parts", 2000),
    (split, make_archive, "parts", 4000),
    (train, make_features, "parts", 600),
    (train, partial(make_features, parts=100), "patches", 500),
    (predict, make_features, "parts", 100),
    (predict, partial(make_features, parts=60), "patches", 4100),
    (evaluate, make_predictions, "parts", 10_000),
    (report, partial(make_features, patches=4100), "slides", 50),
    (report, partial(make_features, slides=50), "patches", 4100),
]


def make_inputs(root, rows):
    import transformers

    transformers.logging.disable_progress_bar()
    make_models(root)
    for number, (_, make, grows, size) in enumerate(rows):
        for name, count in {"warm": max(size // 10, 2), "1x": size, "10x": 10 * size}.items():
            (folder := root / str(number) / name).mkdir(parents=True)
            make(folder, **{grows: count})


def measure(stage, folder, models, clock):
    """Give the seconds and the peak megabytes so far, at each size."""
    results = []
    for name in ("warm", "1x", "10x"):
        start = clock()
        stage(folder / name, models)
        results.append((clock() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))
    return results


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, initializer=logging.disable, initargs=(logging.WARNING,)) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stages", nargs="*", help="by default, all")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    given = parser.parse_args()
    rows = [each for each in ROWS if not given.stages or each[0].__name__ in given.stages]
    clock = time.process_time if given.cpu_time else time.perf_counter
    print("| Stage | 1x | Seconds at 1x | At 10x | Growth | MB at start | At 1x | At 10x |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as name:
        os.environ["POLYPATH_CACHE"] = str((root := Path(name)) / "cache")
        in_new_process(make_inputs, root, rows)
        for number, (stage, _, grows, size) in enumerate(rows):
            (_, once, tenfold), peaks = zip(
                *in_new_process(measure, stage, root / str(number), root, clock), strict=True
            )
            cells = [
                stage.__name__,
                f"{size:,} {grows}" + " a slide" * (grows == "patches"),
                f"{once:.2f}",
                f"{tenfold:.2f}",
                f"{tenfold / once:.1f}x",
            ]
            print("|", " | ".join(cells + [f"{peak:.0f}" for peak in peaks]), "|", flush=True)


if __name__ == "__main__":
    main()
