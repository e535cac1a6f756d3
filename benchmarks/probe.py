"""Write the predictions of two plain baselines, for subtypes.py to score.

    python benchmarks/probe.py COHORT SPLIT FOLDER

COHORT names feature files, and has `organ` and `diagnosis`. Both baselines see standardised part means, within the
organ. `nearest` gives the nearest training part's text. `probe` is a logistic regression for the diagnosis, which needs
labels that PolyPath does without, and gives that diagnosis's consensus text. It needs scikit-learn.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import StandardScaler

import polypath
from polypath.metrics.text import consensus


def main(cohort, split, folder):
    parts = polypath.read_cohort(cohort)
    table = pd.DataFrame(
        {"case": p.case, "part": p.part, "patient": p.person, "reference": p.finding, "split": p.split, **p.extras}
        for p in parts
    )
    means = [np.concatenate([polypath.read_features(s.path).vectors for s in p.slides]).mean(0) for p in parts]
    means = StandardScaler().fit(np.array(means)[table.split == "train"]).transform(means)
    texts = {"nearest": {}, "probe": {}}
    for _, organ in table.groupby("organ"):
        known, asked = organ[organ.split == "train"], organ.index[organ.split == split]
        nearest = cosine_similarity(means[asked], means[known.index]).argmax(1)
        texts["nearest"] |= zip(asked, known.reference.iloc[nearest], strict=True)
        by_diagnosis = known.groupby("diagnosis").reference.agg(consensus)
        guesses = list(by_diagnosis.index) * len(asked)
        if len(by_diagnosis) > 1:
            guesses = LogisticRegression(max_iter=2000).fit(means[known.index], known.diagnosis).predict(means[asked])
        texts["probe"] |= zip(asked, by_diagnosis[guesses], strict=True)
    for method, text in texts.items():
        predictions = table[table.split == split].assign(method=method, prediction=pd.Series(text), withheld="")
        predictions.to_csv(Path(folder, f"{method}.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
