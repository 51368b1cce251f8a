"""Time and memory of selection, on one thread: python -m benchmarks.speed.selection --help."""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.selection.designs import Problem, ar, draw, fixed
from benchmarks.selection.peers import best_subset

_REPEATS = 10
_EFFECTS = {1: 3, 2: 1.5, 5: 2, 20: -1.5, 40: 1}
_LARGE = ((200, 20_000, "gaussian"), (1_000_000, 50, "gaussian"), (1_000_000, 50, "binomial"))


def _select(problem: Problem, effects: str = "auto") -> None:
    from fewterms import EnsembleSelector

    EnsembleSelector(family=problem.family, effects=effects, random_state=0).fit(
        problem.X, problem.y
    )


def _seconds(method: Callable[[Problem], object], problem: Problem) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        method(problem)
        return time.process_time() - start


def _beside_abess(label: str, problems: list[Problem]) -> str:
    methods = (_select, partial(_select, effects="linear"), best_subset)
    for method in methods:
        method(problems[0])
    times = [[_seconds(method, problem) for method in methods] for problem in problems]
    default, linear, abess = np.mean(times, axis=0)
    ratios = f"{default / linear:.1f} | {linear / abess:.1f}"
    return f"| {label} | {default:.3f} | {linear:.3f} | {abess:.4f} | {ratios} |"


def _large(rows: int, columns: int, family: str) -> str:
    """The peak is the whole process's, the table and the interpreter included."""
    _select(draw("single", 0))
    problem = fixed(ar(rows, columns), _EFFECTS, family=family)(np.random.default_rng(0))
    seconds = _seconds(_select, problem)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    return f"| {rows:,} x {columns:,}, {family} | {seconds:.2f} | {gigabytes:.2f} |"


def _compilation(empty_folder: str) -> str:
    os.environ["NUMBA_CACHE_DIR"] = empty_folder
    import fewterms._estimators.selectors.ensemble_selector  # noqa: F401

    return f"| The first fit ever, which compiles | {_seconds(_select, draw('single', 0)):.1f} | |"


def _in_new_process(function: Callable[..., str], *arguments: Any) -> str:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds riboflavin.csv")
    parser.add_argument("--small", action="store_true", help="only the comparison with abess")
    options = parser.parse_args()
    print("| table | default, CPU s | linear | abess | default / linear | linear / abess |")
    print("| --- | --- | --- | --- | --- | --- |")
    for design in ("e, noise 1", "e, noise 2"):
        problems = [draw(design, seed) for seed in range(_REPEATS)]
        print(_beside_abess(f"100 x 500 ({design})", problems))
    if options.data:
        table = pd.read_csv(options.data / "riboflavin.csv", index_col="sample")
        X, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
        print(_beside_abess("Riboflavin, 71 x 4,088", [Problem(X, y, np.zeros(0, bool))] * 3))
    if options.small:
        return
    print("\n| table | default, CPU s | peak memory, GB |\n| --- | --- | --- |")
    for shape in _LARGE:
        print(_in_new_process(_large, *shape))
    with tempfile.TemporaryDirectory() as folder:
        print(_in_new_process(_compilation, folder))


if __name__ == "__main__":
    main()
