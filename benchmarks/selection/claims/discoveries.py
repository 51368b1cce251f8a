"""The false discovery rate that is delivered, and the power at that rate."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.selection.claims import rivals
from benchmarks.selection.claims.study import Case, Record, Study, cells, generator, scored
from benchmarks.selection.designs import Problem, autoregressive, blocks
from fewterms import EnsembleSelector
from fewterms._selection.thresholds import within_fdr

RATES = (0.1, 0.2)


def sparse(
    rng: Generator,
    n: int = 200,
    p: int = 60,
    effects: int = 12,
    r: float = 0.5,
    columns: str = "normal",
    tails: float | None = None,
) -> Problem:
    """Effects from 2 to 6 standard errors. `tails` are the degrees of freedom of a t's noise."""
    X = blocks(rng, n, p, r, p // 5, 5) if columns == "blocks" else autoregressive(rng, n, p, r)
    if columns == "skewed":
        X = np.exp(X)
    elif columns == "heavy":
        X /= np.sqrt(rng.chisquare(3, X.shape) / 3)
    X, beta = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(p)
    sizes = rng.uniform(2, 6, effects) / np.sqrt(n)
    beta[rng.choice(p, effects, replace=False)] = sizes * rng.choice([-1, 1], effects)
    noise = rng.standard_t(tails, n) * np.sqrt(1 - 2 / tails) if tails else rng.normal(size=n)
    return Problem(X, X @ beta + noise, beta != 0)


DESIGNS: dict[str, Callable[[Generator], Problem]] = {
    "independent": partial(sparse, r=0),
    "AR(0.5)": sparse,
    "blocks, 0.8": partial(sparse, r=0.8, columns="blocks"),
    "skewed columns": partial(sparse, columns="skewed"),
    "heavy-tailed noise": partial(sparse, tails=3),
    "skewed columns, heavy-tailed noise": partial(sparse, columns="skewed", tails=3),
    "heavy-tailed columns and noise": partial(sparse, columns="heavy", tails=3),
    "3 effects, skewed and heavy-tailed": partial(sparse, effects=3, columns="skewed", tails=3),
    "no effect, skewed and heavy-tailed": partial(sparse, effects=0, columns="skewed", tails=3),
    "100 x 200": partial(sparse, n=100, p=200, effects=8),
}


def _run(design: str, method: str, seed: int) -> list[Record]:
    problem, stated = DESIGNS[design](generator(design, seed)), [0.0] * len(RATES)
    if method == "knockpy":
        selections = rivals.knockoffs(problem, RATES, seed)
    elif method == "Benjamini-Hochberg":
        selections = [rivals.benjamini_hochberg(problem, rate) for rate in RATES]
    else:
        # The importances do not depend on the rate, so one fit serves for all.
        selector = EnsembleSelector(fdr=RATES[0], random_state=seed).fit(*problem[:2])
        chances, sizes = selector.feature_importances_, np.ones(problem.X.shape[1])
        selections = [selector.support_, *(within_fdr(chances, sizes, r) for r in RATES[1:])]
        stated = [float(np.sum(1 - chances[selected])) for selected in selections]
    readings = zip(RATES, selections, stated, strict=True)
    return [
        {"rate": r, "stated": s} | scored(chosen, problem.relevant) for r, chosen, s in readings
    ]


def _cases() -> Iterator[Case]:
    for design in DESIGNS:
        for method, runs in (("Ensemble", 60), ("Benjamini-Hochberg", 60), ("knockpy", 15)):
            yield Case(design, method, runs, partial(_run, design, method))


def _tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {}
    for rate, part in runs.groupby("rate"):
        table, own = cells(part, "false share", "power"), part[part["method"] == "Ensemble"]
        table["error of Ensemble's rate"] = own.groupby("design")["false share"].sem().round(3)
        table["its false columns: found / stated"] = cells(own, "false", "stated")["Ensemble"]
        tables[f"False discovery rate / power, with fdr={rate}"] = table
    return tables


STUDY = Study(_cases, _tables)
