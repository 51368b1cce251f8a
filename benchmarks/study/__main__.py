"""Run what is missing of the GPSRM paper's experiment, then print its tables and draw its figures.

A run that is stopped carries on where it was when the same command is given again.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.problems.paper import PAPER_PROBLEMS
from benchmarks.runner import RESULTS, Case, read_records, run_missing
from benchmarks.study.figures import draw_figures
from benchmarks.study.methods import FUTURE_WORK, LABELS, PUBLISHED, REFERENCES, method_for
from benchmarks.study.tables import all_tables, fill_page
from fewterms._running.cluster import cluster

_RUNS = dict.fromkeys([*PUBLISHED, "mean"], 100)
_OTHER_RUNS = 30


def cases(methods: Sequence[str], runs: int | None, first_seed: int) -> Iterator[Case]:
    """Seed by seed, so that a study that is cut short is still balanced."""
    counts = {name: _RUNS.get(name, _OTHER_RUNS) if runs is None else runs for name in methods}
    for run in range(max(counts.values())):
        for name in (name for name in methods if run < counts[name]):
            for problem in PAPER_PROBLEMS:
                yield Case("paper", problem, 0.0, first_seed + run, name, method_for(name, problem))


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
    add = parser.add_argument
    everything = [*PUBLISHED, *FUTURE_WORK, *REFERENCES]
    add(
        "--methods",
        nargs="+",
        choices=LABELS,
        default=everything,
        metavar="NAME",
        help=" ".join(LABELS),
    )
    add("--runs", type=int, help="default: 100 for the published methods, 30 for the others")
    add("--first-seed", type=int, default=0)
    add("--results", type=Path, default=RESULTS / "study.jsonl", help="one line for each run")
    add("--page", type=Path, help="rewrite this page's tables, and put the figures beside it")
    add("--jobs", type=int, help="processes; default: 1, or every worker of the scheduler")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _options(arguments)
    wanted = cases(options.methods, options.runs, options.first_seed)
    try:
        with cluster(options.scheduler):
            run_missing(wanted, options.results, options.jobs or (-1 if options.scheduler else 1))
    except ConnectionError as error:
        raise SystemExit(str(error)) from None
    results = pd.DataFrame(read_records(options.results))
    if results.empty:
        raise SystemExit(f"{options.results} holds no runs.")
    tables = all_tables(results)
    for name, text in tables.items():
        print(f"## {name}\n\n{text}\n")
    if options.page:
        fill_page(options.page, tables)
    draw_figures(results, (options.page or options.results).parent)


if __name__ == "__main__":
    main()
