"""Test error of formulas from small, noisy tables: python -m benchmarks.formulas --help."""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.formula_tables import CRITERIA, tables
from benchmarks.laws.pysr_peer import pysr
from benchmarks.ours import fewterms
from benchmarks.peers import PEERS
from benchmarks.problems.held_out_laws import HELD_OUT_LAWS
from benchmarks.problems.laws import LAWS
from benchmarks.problems.noisy import PURE_NOISE, REPLICATED_NOISE, FreshNoise
from benchmarks.problems.paper import PAPER_PROBLEMS
from benchmarks.problems.real_tables import listed_tables
from benchmarks.problems.sample import Problem
from benchmarks.runner import RESULTS, Case, Method, read_records, run_missing

METHODS: dict[str, Method] = {
    "fewterms": fewterms,
    **{name: partial(fewterms, criterion=name) for name in CRITERIA},
    **PEERS,
    "pysr": pysr,
}
NOISES = (0.1, 0.3, 0.0)
# Each suite's problems, and the noise that is added to them.
SUITES: dict[str, tuple[Sequence[Problem], Sequence[float]]] = {
    "real": (listed_tables("number"), [0.0]),
    "further": (listed_tables("further"), [0.0]),
    "paper": (PAPER_PROBLEMS, NOISES),
    "laws": (LAWS, NOISES),
    "held_out": (HELD_OUT_LAWS, NOISES),
    "pure_noise": (PURE_NOISE, [0.0]),
    "replicated_noise": (REPLICATED_NOISE, [0.0]),
    "intervals": ([FreshNoise(law) for law in LAWS + HELD_OUT_LAWS], NOISES[:2]),
}


def cases(suites: Sequence[str], methods: Sequence[str], seeds: range) -> Iterator[Case]:
    for seed, suite in product(seeds, suites):
        for problem, noise, method in product(*SUITES[suite], methods):
            yield Case(suite, problem, noise, seed, method, METHODS[method])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["fewterms"])
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 10], metavar=("FIRST", "END"))
    parser.add_argument("--results", type=Path, default=RESULTS / "formulas.jsonl")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    wanted = cases(options.suites, options.methods, range(*options.seeds))
    run_missing(wanted, options.results, options.jobs)
    print(tables(read_records(options.results)))


if __name__ == "__main__":
    main()
