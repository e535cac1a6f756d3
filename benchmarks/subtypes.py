"""Score predictions by subtype, and check their confidence.

    python benchmarks/subtypes.py DIAGNOSES PREDICTIONS...

DIAGNOSES has organ, diagnosis and pattern; a text's diagnosis is the first of its organ whose pattern matches.
The predictions carry `organ` and `diagnosis`. Differences are paired, from the first table.
"""

import re
import sys

import numpy as np

from polypath.cohort.tables import read_table
from polypath.metrics.statistics import bootstrap_mean
from polypath.metrics.text import rouge_l
from polypath.model.writing import agree


def scored(path, diagnoses):
    table = read_table(path).set_index(["case", "part"]).sort_index()
    table["text"] = table.prediction.where(table.prediction != "", table.withheld)
    table["rouge"] = list(map(rouge_l, table.reference, table.text))

    def right(row):
        options = diagnoses[diagnoses.organ == row.organ]
        named = (each.diagnosis for each in options.itertuples() if re.search(each.pattern, row.text))
        return float(next(named, None) == row.diagnosis) if len(options) > 1 else np.nan

    table["subtype"] = list(map(right, table.itertuples()))
    return table


def check_confidence(table):
    table = table.assign(confidence=table.confidence.replace("", "0").astype(float)).sort_values("confidence")
    errors = 1 - table.subtype.dropna()
    print(f"subtype error {errors.mean():.3f}; in the more confident half {errors.iloc[len(errors) // 2 :].mean():.3f}")
    given = table[table.prediction != ""]
    gaps = given.confidence.to_numpy() - list(map(agree, given.reference, given.text))
    error = sum(abs(each.sum()) for each in np.array_split(gaps, 10)) / len(gaps)
    print(f"calibration error over 10 equal bins {error:.3f}")
    print(f"declined {1 - len(given) / len(table):.3f}")


def main():
    diagnoses = read_table(sys.argv[1])
    tables = [scored(path, diagnoses) for path in sys.argv[2:]]
    for table in tables:
        print(table.method.iloc[0])
        for measure in ("rouge", "subtype"):
            lead = bootstrap_mean(tables[0][measure] - table[measure], table.patient).text("+.3f")
            print(f"  {measure} {bootstrap_mean(table[measure], table.patient).text()}; the first leads by {lead}")
    check_confidence(tables[0])


if __name__ == "__main__":
    main()
