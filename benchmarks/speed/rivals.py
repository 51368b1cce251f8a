"""Beside pyoperon, abess, SciPy and lmfit, in one process and on one thread."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from benchmarks.peers import configured_operon
from benchmarks.problems.paper import PAPER_PROBLEMS
from benchmarks.selection.designs import draw
from benchmarks.selection.peers import best_subset
from benchmarks.speed.features import DOSES, groups, plate
from benchmarks.speed.gp import PROBLEM, Line, seconds
from fewterms import EnsembleSelector, FormulaRegressor, SymbolicRegressor

_SEED, _NOISE = 2027, 0.1


def mean_seconds(call: Callable[[Any], object], cases: Iterable[Any]) -> float:
    """The first case also runs once beforehand, which loads what the call needs."""
    call((cases := list(cases))[0])
    start = time.process_time()
    for case in cases:
        call(case)
    return (time.process_time() - start) / len(cases)


def _line(name: str, own: float, rival: str, theirs: float) -> Line:
    ratio = float(f"{own / theirs:.2g}")
    return name, f"{own:.3g} CPU s", f"{ratio:g} times {rival}"


def searches() -> Iterator[Line]:
    samples = [problem.draw(_SEED, noise) for problem in PAPER_PROBLEMS for noise in (0.1, 0.3)]
    own = mean_seconds(partial(seconds, SymbolicRegressor(random_state=0)), samples)
    theirs = mean_seconds(lambda each: seconds(configured_operon(each, 0), each), samples)
    yield _line("A search of GPSRM's problems, with noise", own, "pyoperon", theirs)
    for rows in (50, 500):
        samples = [replace(PROBLEM, rows=rows).draw(_SEED + at, _NOISE) for at in range(3)]
        models = (SymbolicRegressor(random_state=0, n_jobs=jobs) for jobs in (1, 2))
        one, two = (np.mean([seconds(m, s, time.perf_counter) for s in samples]) for m in models)
        yield (
            f"The same on two threads, {rows} rows",
            f"{two:.2f} s",
            f"{one / two:.2f} times as fast",
        )
    table = groups(40)
    plain, by = (
        mean_seconds(partial(SymbolicRegressor(random_state=0, by=name).fit, X), [table.y] * 2)
        for name, X in ((None, table[["x"]]), ("g", table[["g", "x"]]))
    )
    yield _line("`by` with 40 groups", by, "a search without the groups", plain)


def selections() -> Iterator[Line]:
    problems = [draw("e, noise 1", _SEED + at) for at in range(20)]
    selector = EnsembleSelector(effects="linear", random_state=0)
    own = mean_seconds(lambda each: selector.fit(each.X, each.y), problems)
    yield _line("A linear selection, 100 x 500", own, "abess", mean_seconds(best_subset, problems))


def _logistic(x: np.ndarray, final: float, initial: float, ec50: float, hill: float) -> np.ndarray:
    return final + (initial - final) / (1 + (x / ec50) ** hill)


def _lmfit(y: np.ndarray) -> bool:
    """Whether its own guesses lead to intervals."""
    import lmfit

    model = lmfit.models.StepModel(form="logistic")
    start = model.guess(100 - y, x=np.log(DOSES))
    start.add("c", y.min())
    try:
        fitted = (model + lmfit.models.ConstantModel()).fit(100 - y, start, x=np.log(DOSES))
        fitted.conf_interval(sigmas=[0.9])
    except (ValueError, lmfit.minimizer.MinimizerException):
        return False
    return True


def curves() -> Iterator[Line]:
    table, X = plate(1000), pd.DataFrame({"dose": DOSES})
    clear = np.random.default_rng(_SEED).normal(_logistic(DOSES, 0, 100, 1, 1), 4, (30, len(DOSES)))
    own = mean_seconds(partial(FormulaRegressor("logistic4(dose)", random_state=0).fit, X), clear)
    scipy = mean_seconds(lambda y: curve_fit(_logistic, DOSES, y, [0, 100, 1, 1]), clear)
    yield _line("One curve of 16 rows, with intervals", own, "`curve_fit`", scipy)
    yield _line("The same", own, "lmfit with `conf_interval`", mean_seconds(_lmfit, clear))
    model = FormulaRegressor("logistic4(dose)", each="well", random_state=0)
    own = mean_seconds(lambda rows: model.fit(rows[["well", "dose"]], rows.y), [table]) / 1000
    some, has_intervals = table.y.to_numpy().reshape(-1, len(DOSES))[:50], []
    theirs = mean_seconds(lambda y: has_intervals.append(_lmfit(y)), some)
    rival = f"lmfit, which fails on {1 - np.mean(has_intervals[1:]):.0%}"
    yield _line("A curve of a plate", own, rival, theirs)
