"""Check a model's evidence against the known places of lesions, and by taking patches away.

    python benchmarks/evidence.py MODEL FOLDER [--parts 100]

FOLDER holds cohort.csv, of feature files, and lesions.csv (case, slide, lesion, x, y), where `lesion` is a word of the
statement. The rival method is gradient times input, through the language model.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import polypath
from polypath.model.evidence import find_evidence
from polypath.model.tissue import Tissue, read_tissue
from polypath.model.writing import write_findings

REMOVED = 3  # the most patches that a lesion covers


def by_gradient(network, tissue, part, statement):
    """Give the index of the patch that does most for the statement's probability."""
    vectors = tissue.vectors.requires_grad_()
    lesson = network.lesson(SimpleNamespace(vectors=vectors, sizes=tissue.sizes), part.label, statement, False)
    network.loss([lesson]).backward()
    return int((-vectors.grad * (vectors.detach() - network.familiarity.centre)).sum(1).argmax())


def without(tissue, indices):
    kept = np.split(~np.isin(np.arange(len(tissue)), indices), np.cumsum(tissue.sizes)[:-1])
    return Tissue.gather([replace(s, vectors=s.vectors[k]) for s, k in zip(tissue.slides, kept, strict=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", type=int, default=100, help="lesions for the slower checks")
    args = parser.parse_args()
    model, rng = polypath.load(args.model), np.random.default_rng(0)
    network, lesions = model.network, pd.read_csv(args.folder / "lesions.csv")
    parts = [part for part in polypath.read_cohort(args.folder / "cohort.csv") if part.split == "test"]
    embedded = model.feature_files(parts)
    tissues = [read_tissue(part, embedded, model.settings.space, model.settings.recipe, 0) for part in parts]
    start = time.perf_counter()
    texts = write_findings(network, tissues, [part.label for part in parts])
    writing, showing, named = time.perf_counter() - start, 0, []
    for part, tissue, text in zip(parts, tissues, texts, strict=True):
        paths = [slide.path for slide in part.slides]
        start = time.perf_counter()
        statements = find_evidence(network.scout, tissue, text.finding, paths)
        showing += time.perf_counter() - start
        patches = [
            (paths[p].name, *xy) for p, s in zip(tissue.places, tissue.slides, strict=True) for xy in s.coords.tolist()
        ]
        for lesion, rows in lesions[lesions.case == part.case].groupby("lesion"):
            truth = {patches.index((Path(row.slide).name, row.x, row.y)) for row in rows.itertuples()}
            for statement in (each for each in statements if lesion in each.text):
                top = [patches.index((each.slide.name, each.x, each.y)) for each in statement.evidence[:REMOVED]]
                named.append(
                    SimpleNamespace(
                        part=part, tissue=tissue, finding=text.finding, text=statement.text, truth=truth, top=top
                    )
                )
    print(f"evidence takes {showing / writing:.3f} of the time of writing")
    print(f"top patch on the lesion: {np.mean([bool(set(n.top[:1]) & n.truth) for n in named]):.3f} of {len(named)}")

    sample = [named[index] for index in rng.permutation(len(named))[: args.parts]]
    ours = np.mean([bool(set(n.top[:1]) & n.truth) for n in sample])
    rival = np.mean([by_gradient(network, n.tissue, n.part, n.text) in n.truth for n in sample])
    print(f"on {len(sample)} of them: {ours:.3f}, against {rival:.3f} by gradient times input")
    for name, choose in {
        "top": lambda n: n.top,
        "random": lambda n: rng.permutation(len(n.tissue))[: len(n.top)],
    }.items():
        after = write_findings(network, [without(n.tissue, choose(n)) for n in sample], [n.part.label for n in sample])
        changed = np.mean([text.finding != n.finding for text, n in zip(after, sample, strict=True)])
        print(f"without up to {REMOVED} {name} patches, the finding changes in {changed:.3f}")


if __name__ == "__main__":
    main()
