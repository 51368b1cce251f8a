"""Columns that act through curves and products."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.selection.claims import rivals
from benchmarks.selection.claims.study import Case, Record, Study, cells, generator, scored
from benchmarks.selection.designs import Problem, autoregressive
from fewterms import EnsembleSelector
from fewterms._common.arrays import Bools, Floats

# Of standard normal columns. Few of them are among the selector's own shapes.
_CURVES: list[Callable[[Floats], Floats]] = [
    lambda x: x,
    lambda x: (x - 0.5) ** 2,
    np.abs,
    lambda x: np.exp(x / 1.5),
    lambda x: np.tanh(2 * x),
    lambda x: x > 0.4,
    lambda x: np.exp(-(x**2)),
    lambda x: np.sin(1.5 * x),
]
_JOINT: list[Callable[[Floats, Floats], Floats]] = [
    lambda x, z: x * z,
    lambda x, z: x * (z > 0),
    lambda x, z: np.abs(x - z),
    lambda x, z: x / (1 + np.exp(z)),
]


def straight_u_product(rng: Generator, p: int = 15, r: float = 0, noise: float = 1) -> Problem:
    X = autoregressive(rng, 150, p, r)
    where = rng.choice(p, 4, replace=False)
    a, b, c, d = X.T[where]
    return Problem(X, a + b**2 + c * d + rng.normal(0, noise, 150), np.isin(range(p), where))


def mixed(rng: Generator, family: str = "gaussian", *, skewed: bool = False) -> Problem:
    n, p = rng.choice([100, 200]) * (1 + (family == "binomial")), rng.choice([10, 20, 40])
    X = autoregressive(rng, n, p, rng.choice([0, 0.5]))
    where = rng.choice(p, rng.integers(4, 7), replace=False)
    parts = [_JOINT[rng.integers(len(_JOINT))](*X.T[where[:2]])]
    parts += [_CURVES[rng.integers(len(_CURVES))](x) for x in X.T[where[2:]]]
    signal = sum(rng.choice([-1, 1]) * (part - part.mean()) / part.std() for part in parts)
    y = signal + rng.normal(0, rng.choice([0.5, 1]) * signal.std(), n)
    y = rng.binomial(1, expit(signal)) * 1.0 if family == "binomial" else y
    return Problem(np.exp(X / 2) if skewed else X, y, np.isin(range(p), where), family)


def friedman(rng: Generator) -> Problem:
    X = rng.uniform(size=(150, 20))
    a, b, c, d, e = X.T[:5]
    signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return Problem(X, signal + rng.normal(size=150), np.arange(20) < 5)


DESIGNS: dict[str, Callable[[Generator], Problem]] = {
    "line, U, product": straight_u_product,
    "the same, AR(0.5), noise 2": partial(straight_u_product, r=0.5, noise=2),
    "the same, 200 columns": partial(straight_u_product, p=200),
    "Friedman 1": friedman,
    "mixed": mixed,
    "mixed, skewed columns": partial(mixed, skewed=True),
    "mixed, yes or no": partial(mixed, family="binomial"),
}


def _ensemble(effects: str, problem: Problem, seed: int) -> dict[str, Bools]:
    selector = EnsembleSelector(effects=effects, random_state=seed).fit(*problem[:2])
    return {effects: selector.support_}


_METHODS = {
    "auto": (partial(_ensemble, "auto"), 100),
    "linear": (partial(_ensemble, "linear"), 20),
    "Boruta": (rivals.boruta, 5),
    "Spline lasso": (rivals.spline_group_lasso, 20),
}


def _run(design: str, method: str, seed: int) -> list[Record]:
    problem = DESIGNS[design](generator(design, seed))
    readings = _METHODS[method][0](problem, seed).items()
    return [{"method": name} | scored(selected, problem.relevant) for name, selected in readings]


def _cases() -> Iterator[Case]:
    for design in DESIGNS:
        for method, (_, runs) in _METHODS.items():
            yield Case(design, method, runs, partial(_run, design, method))


def _tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    table = cells(runs, "exact", "f1")
    f1 = runs.set_index(["method", "design", "seed"])["f1"].sort_index()
    leads = {method: (f1["auto"] - f1[method]).dropna() for method in table.columns[1:]}
    lead = {method: f"{gain.mean():+.2f} ± {gain.sem():.2f}" for method, gain in leads.items()}
    table.loc["auto's lead in F1, on the same tables"] = {"auto": ""} | lead
    return {"Curves and products: exact recovery / F1": table}


STUDY = Study(_cases, _tables)
