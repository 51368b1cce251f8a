"""Check the selector's claims: python -m benchmarks.selection.claims --help."""

import argparse
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.runner import RESULTS
from benchmarks.selection.claims import averaging, curves, discoveries, families, straight
from benchmarks.selection.claims.study import markdown, results

STUDIES = {
    "curves": curves.STUDY,
    "straight": straight.STUDY,
    "families": families.STUDY,
    "discoveries": discoveries.STUDY,
    "coverage": averaging.COVERAGE,
    "real": averaging.REAL_TABLES,
}
# Nothing was tuned on these seeds.
_FIRST_SEED = 900_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--skip", nargs="*", default=[], help="methods, such as Boruta")
    parser.add_argument("--share", type=float, default=1.0, help="a factor on the number of runs")
    parser.add_argument("--first-seed", type=int, default=_FIRST_SEED)
    parser.add_argument("--results", type=Path, default=RESULTS / "claims", help="a folder")
    options = parser.parse_args()
    for name in options.studies:
        (folder := options.results / name).mkdir(parents=True, exist_ok=True)
        cases = (case for case in STUDIES[name].cases() if case.method not in options.skip)
        with threadpool_limits(1):
            runs = [results(case, folder, options.first_seed, options.share) for case in cases]
        tables = STUDIES[name].tables(pd.DataFrame([record for run in runs for record in run]))
        for title, table in tables.items():
            print(*markdown(title, table), sep="\n", flush=True)


if __name__ == "__main__":
    main()
