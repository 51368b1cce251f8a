"""python -m benchmarks.own PART [--nist FOLDER] [--runs N] [--first-seed N]"""

import argparse
import warnings
from pathlib import Path

from benchmarks.own import accuracy

PARTS = {
    "nist": lambda given, seeds: accuracy.nist(given.nist, seeds),
    "peaks": lambda given, seeds: accuracy.peaks(seeds),
    "doses": lambda given, seeds: accuracy.doses(seeds),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=PARTS)
parser.add_argument("--nist", type=Path, help="holds certified.json, and a CSV for each problem")
parser.add_argument("--runs", type=int, default=20)
parser.add_argument("--first-seed", type=int, default=1000)
given = parser.parse_args()
if given.part == "nist" and not given.nist:
    parser.error("nist needs --nist FOLDER")
with warnings.catch_warnings(action="ignore"):
    print(PARTS[given.part](given, range(given.first_seed, given.first_seed + given.runs)))
