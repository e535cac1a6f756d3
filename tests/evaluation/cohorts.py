"""A small cohort whose features spell out its findings, and a stand-in for a model that reads them."""

from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd

from polypath.cohort.cohort import read_cohort
from polypath.evaluation.methods.drafter import Drafter, plain_draft
from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.runner import Runner
from polypath.features.embedding import Embedded
from polypath.features.reading import read_features

FINDINGS = ["benign mucosa; no carcinoma.", "tubular adenoma.", "invasive adenocarcinoma."]
KINDS = [0, 0, 0, 0, 1, 0, 0, 0, 0, 2]  # 80% of parts share one finding


def write_slide(path, kind, patches=3):
    vectors = np.random.default_rng(list(path.name.encode())).normal(0, 0.05, (patches, 4))
    vectors[:, kind] += 1
    with h5py.File(path, "w") as file:
        file["features"] = vectors.astype("f4")


def write_cohort(folder, train=150, validation=20, test=60):
    """Parts have one to three slides, and the last alone holds the lesion."""
    rows = []
    for split, count in {"train": train, "validation": validation, "test": test}.items():
        for number in range(count):
            kind, slides = KINDS[number % 10], 1 + number % 3
            for slide in range(slides):
                name = f"{split}-{number}-{slide}.h5"
                write_slide(folder / name, kind if slide == slides - 1 else 0)
                rows.append((f"{split}-{number}", "A", name, "colon, biopsy", FINDINGS[kind], split, f"s{number % 2}"))
    columns = ["case", "part", "slide", "label", "finding", "split", "site"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


class Reader:
    """Names the worst lesion on a part's slides; a blind one always gives the commonest finding."""

    def __init__(self, blind=False, single_slide=False, recipe="default"):
        self.blind, self.drafted = blind, []
        recipe = SimpleNamespace(name=recipe)
        self.settings = SimpleNamespace(recipe=recipe, single_slide=single_slide, language_model="none")

    def feature_files(self, parts, features):
        slides = [slide for part in parts for slide in part.slides]
        lost = {slide: f"{slide.path.name} is missing." for slide in slides if not slide.path.exists()}
        return Embedded({slide: slide.path for slide in slides if slide not in lost}, lost)

    def draft(self, parts, features=None, given_label=True):
        self.drafted += parts
        return [self._draft(part) for part in parts]

    def _draft(self, part):
        if lost := self.feature_files([part], None).failures:
            return plain_draft(part, None, reason=" ".join(lost.values()))
        kind = np.concatenate([read_features(slide.path).vectors for slide in part.slides]).argmax(axis=1).max()
        if kind == 3:
            return plain_draft(part, None, reason="Unfamiliar.").model_copy(update={"withheld": "melanoma."})
        return plain_draft(part, FINDINGS[0 if self.blind else kind])


def runner_and_drafter(cohort, model=None, **settings):
    parts = read_cohort(cohort)
    runner = Runner(parts, [part for part in parts if part.split == "test"], **settings)
    folder = cohort.parent / "model"
    folder.mkdir(exist_ok=True)
    return runner, Drafter(model or Reader(), folder, None, settings.get("memory") or Memory())
