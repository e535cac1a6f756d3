"""Time `polypath split` on a made-up archive and on a tenth of it: CPU time and peak memory of the whole command.

    python benchmarks/splitting.py [--slides 350000] [--same-size]

The slides are sparse files. With --same-size every one must be opened to rule out copies, which is the worst case.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path

FINDING = "invasive ductal carcinoma, {:.4f} cm. - histologic grade 2 of 3. - margins are free of carcinoma. " * 2


def rows():
    chance = random.Random(0)
    for case in count():
        for part in "ABC"[: chance.choice([1, 1, 2, 3])]:
            finding = FINDING.format(chance.random(), chance.random())
            for block in range(chance.choice([1] * 9 + [2, 2, 2, 3, 3, 4, 4, 5, 7, 12])):
                slide = f"scans/{case // 1000}/S{case}_{part}{block}.svs"
                yield f"P{case * 3 // 4}", f"S{case}", part, slide, "breast, core biopsy", finding


def write_archive(folder, slides, same_size):
    with (folder / "cohort.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["patient", "case", "part", "slide", "label", "finding"])
        for number, row in enumerate(islice(rows(), slides)):
            table.writerow(row)
            (folder / row[3]).parent.mkdir(parents=True, exist_ok=True)
            with (folder / row[3]).open("wb") as slide:
                slide.write(number.to_bytes(8)) if same_size else slide.truncate(number + 1)


def measure(folder):
    command = [sys.executable, "-m", "polypath", "split", folder / "cohort.csv", "--out", folder / "out/cohort.csv"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("polypath split failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slides", type=int, default=350_000)
    parser.add_argument("--same-size", action="store_true")
    options = parser.parse_args()
    for slides in (options.slides // 10, options.slides):
        with tempfile.TemporaryDirectory() as name:
            write_archive(Path(name), slides, options.same_size)
            print("{:>9,} slides: {:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(slides, *measure(Path(name))))
