"""Check our scores against rouge-score's and nltk's, and time `evaluate` on a test set of the paper's size.

    python benchmarks/scoring.py COHORT

Texts are two to four of the cohort's findings joined, so that they are as long as whole diagnoses and seldom repeat.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from nltk.translate.meteor_score import single_meteor_score
from rouge_score import rouge_scorer, tokenize

from polypath.cohort.cohort import read_cohort
from polypath.metrics.text import meteor, rouge_l
from polypath.metrics.wordnet import load_wordnet

PAIRS = 2000
PARTS = {(1, 1): 4763, (2, 5): 7244, (6, 9): 594, (10, 50): 405}  # the paper's Table 1


def timed(function, pairs):
    start = time.process_time()
    return [function(*pair) for pair in pairs], time.process_time() - start


def check(pairs):
    scorer, wordnet = rouge_scorer.RougeScorer(["rougeL"]), load_wordnet()
    theirs = {
        rouge_l: lambda *pair: scorer.score(*pair)["rougeL"].fmeasure,
        meteor: lambda *pair: single_meteor_score(*(tokenize.tokenize(text, None) for text in pair), wordnet=wordnet),
    }
    for ours, library in theirs.items():
        (found, seconds), (expected, baseline) = timed(ours, pairs), timed(library, pairs)
        gap = max(abs(a - b) for a, b in zip(found, expected, strict=True))
        print(f"{ours.__name__}: largest difference {gap:.1e} on {len(pairs)} pairs, {baseline / seconds:.0f}x as fast")


def time_command(title, *arguments):
    before = os.times()
    subprocess.run([sys.executable, "-m", "polypath", "evaluate", *arguments], check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{title}: {cpu:.1f} s of CPU, {after.elapsed - before.elapsed:.1f} s in all")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parts, draw = read_cohort(parser.parse_args().cohort), random.Random(0)

    def text():
        return " ".join(part.finding for part in draw.choices(parts, k=draw.randint(2, 4)))

    check([(text(), text()) for _ in range(PAIRS)])
    sizes = [draw.randint(*bounds) for bounds, count in PARTS.items() for _ in range(count)]
    rows = [(case, size, draw.choice(parts).label, text()) for case, size in enumerate(sizes)]
    table = pd.DataFrame(rows, columns=["case", "n_slides", "label", "reference"])
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{method}.csv" for method in ("polypath", "ss-random", "ss-llm")]
        for file in files:
            table.assign(prediction=[text() for _ in rows]).to_csv(file, index=False)
        time_command(f"{len(rows)} parts, one method, scores with intervals", files[0], "--json")
        time_command(f"{len(rows)} parts, three methods, the whole report", *files, "--out", folder)


if __name__ == "__main__":
    main()
