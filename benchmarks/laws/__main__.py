"""How often each method recovers a law from 100 rows."""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.laws.grown import grown_law
from benchmarks.laws.methods import METHODS
from benchmarks.laws.problems import WrittenLaw, read_laws, textbook_laws
from benchmarks.markdown import markdown_table
from benchmarks.runner import RESULTS, Case, Record, read_records, run_missing

SUITES = ("written", "decades", "grown", "textbook")


def laws_of(suite: str, path: Path | None, grown: range) -> list[WrittenLaw]:
    if suite == "grown":
        return [grown_law(number) for number in grown]
    if suite == "textbook":
        return textbook_laws()
    if path is None:
        raise SystemExit(f"The suite {suite!r} needs a file of laws: pass --laws.")
    return [law.over_decades() if suite == "decades" else law for law in read_laws(path)]


def table(records: list[Record]) -> str:
    header = ["suite", "noise", "method", "fits", "exact", "right form", "nothing found", "CPU s"]
    rows = [
        [
            *key,
            len(fits),
            f"{fits.exact.mean():.0%}",
            f"{fits.right_form.mean():.0%}",
            (~fits.found).sum(),
            f"{fits.seconds.mean():.2f}",
        ]
        for key, fits in pd.DataFrame(records).groupby(["suite", "noise", "method"])
    ]
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laws", type=Path, help=read_laws.__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["grown"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["fewterms"])
    parser.add_argument("--noises", nargs="+", type=float, default=[0.0])
    parser.add_argument("--grown", nargs=2, type=int, default=[0, 60], metavar=("FIRST", "END"))
    parser.add_argument("--every", type=int, default=1, help="take only every Nth law")
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 1], metavar=("FIRST", "END"))
    parser.add_argument("--results", type=Path, default=RESULTS / "laws.jsonl")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    cases = [
        Case(suite, law, noise, seed, method, METHODS[method])
        for seed, suite, noise in product(range(*options.seeds), options.suites, options.noises)
        for law in laws_of(suite, options.laws, range(*options.grown))[:: options.every]
        for method in options.methods
    ]
    run_missing(cases, options.results, options.jobs)
    print(table(read_records(options.results)))


if __name__ == "__main__":
    main()
