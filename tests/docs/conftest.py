"""What the manual's reader has: an archive, the presets' models in tiny, and no network."""

import json
import shutil
import socket

import huggingface_hub.constants as hub
import pandas as pd
import pytest
from PIL import Image

import polypath
from polypath.presets import PRESETS
from tests.docs.reader import simulate_ratings
from tests.features.tiny import tiny_encoder, tiny_slide
from tests.model.tiny import BENIGN, LABEL, MALIGNANT
from tests.web.studies import pattern

CASES = 16
SQUARE = {"type": "Polygon", "coordinates": [[[100, 100], [600, 100], [600, 600], [100, 600], [100, 100]]]}


@pytest.fixture(scope="module")
def offline(tmp_path_factory, language_model):
    """Put tiny random models in a hub cache under the presets' ids, and let no name but this machine's resolve."""
    folder = tmp_path_factory.mktemp("offline")
    encoder = tiny_encoder(folder / "encoder")
    ids = {preset.encoder: encoder for preset in PRESETS.values()}
    for name, model in (ids | {preset.language_model: language_model for preset in PRESETS.values()}).items():
        copy = folder / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(model, copy / "snapshots" / ("0" * 40))
        (copy / "refs").mkdir()
        (copy / "refs/main").write_text("0" * 40)

    def resolve(host, *rest, real=socket.getaddrinfo, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(f"{host} is not this machine")
        return real(host, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "HF_HUB_CACHE", str(folder / "hub"))
        patch.setattr(hub, "HF_HUB_OFFLINE", True)
        patch.setattr(socket, "getaddrinfo", resolve)
        patch.setenv("POLYPATH_CACHE", str(folder / "cache"))
        yield


@pytest.fixture(scope="module")
def archive(tmp_path_factory, offline):
    """All that the README starts from: a folder of slides and a spreadsheet of reports."""
    folder = tmp_path_factory.mktemp("archive")
    rows = []
    for case in range(1, CASES + 1):
        for block in (1, 2):
            tiny_slide(folder / f"slides/S{case}_A{block}.svs", seed=2 * case + block, patches=1)
        text = f"A. {LABEL}: {MALIGNANT if case % 2 else BENIGN}"
        rows.append({"case": f"S{case}", "site": f"site-{case % 8}", "text": text})
    pd.DataFrame(rows).to_excel(folder / "reports.xlsx", index=False)
    return folder


@pytest.fixture(scope="module")
def lab(tmp_path_factory, archive):
    """The archive, and all that one page of the manual may expect of the others."""
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("lab"), dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        shutil.copytree("slides", "scans")
        pd.read_excel("reports.xlsx", engine="openpyxl").to_csv("reports.csv", index=False)
        Image.fromarray(pattern()).save("picture.png")
        (folder / "a.geojson").write_text(json.dumps({"type": "Feature", "geometry": SQUARE, "properties": {}}))
        polypath.build_cohort("slides", "reports.xlsx", pattern="{case}_{part}{block}", out="cohort.csv")
        polypath.split("cohort.csv", "cohort.csv")
        pd.read_csv("cohort.csv").query("case == 'S1'").to_csv("case.csv", index=False)
        polypath.train("cohort.csv", "model")
        polypath.predict("model", "cohort.csv", "predictions.csv")
        for method in ("polypath", "ss-random"):
            (folder / "experiment/predictions").mkdir(parents=True, exist_ok=True)
            table = pd.read_csv("predictions.csv").assign(method=method)
            table.to_csv(f"experiment/predictions/{method}.csv", index=False)
        polypath.create_study("cohort.csv", "predictions.csv", "study.sqlite", raters=["rater-1", "rater-2"])
        simulate_ratings("study.sqlite")
    return folder
