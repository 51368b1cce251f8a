"""CPU seconds for one whole fit, with its intervals and tests."""

import time

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown_table
from fewterms import Expression, FormulaRegressor

CURVES = {
    "logistic4(x)": "1 + 7/(1 + (x/30)^2)",
    "logistic5(x)": "1 + 7/(1 + (x/30)^3)^0.5",
    "a*exp(-k*x)*sin(w*x + p) + c + d*x": "5*exp(-x/60)*sin(0.7*x + 1) + x/50",
    "a*exp(-k*x) + b*exp(-l*x) + c*exp(-m*x) + d": "3*exp(-x/80) + 4*exp(-x/12) + 5*exp(-x/2)",
    "exponential_decay(x) + gaussian_peak(x) + gaussian_peak(x)": (
        "9*exp(-x/40) + 5*exp(-(x - 40)^2/50) + 3*exp(-(x - 58)^2/70)"
    ),
    "(a + b*x + c*x^2 + d*x^3)/(1 + f*x + g*x^2 + h*x^3 + i*x^4)": (
        "(1 + x^3/900)/(1 + x^2/200 + x^4/400000)"
    ),
}
GROUPED = (
    "bateman(x, a[g], ke, ka)",
    "bateman(x, a[g], ke, ka[g])",
    "bateman(x, a[g], ke[g], ka[g])",
)


def fits(seeds: range) -> str:
    rows, X = [], pd.DataFrame({"x": np.linspace(0, 100, 250)})
    FormulaRegressor("line").fit(X, X["x"])  # Loading the kernels is no part of a fit.
    for formula, law in CURVES.items():
        truth = Expression.parse(law).evaluate(X)
        targets = [np.random.default_rng(seed).normal(truth, 0.03 * truth.std()) for seed in seeds]
        rows.append(_timed(formula, X, targets, seeds, "250 rows"))
    X = pd.DataFrame(
        {"x": np.tile(np.geomspace(0.25, 24, 10), 100), "g": np.repeat(range(100), 10)}
    )
    targets = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        a, ke, ka = rng.lognormal([2.3, -2.4, 0.4], [0.2, 0.2, 0.4], (100, 3))[X["g"]].T
        targets.append(rng.normal(a * (np.exp(-ke * X["x"]) - np.exp(-ka * X["x"])), 0.4))
    rows += [_timed(formula, X, targets, seeds, "100 groups of 10 rows") for formula in GROUPED]
    return markdown_table(["formula", "table", "median", "longest"], rows)


def _timed(formula: str, X: pd.DataFrame, targets: list, seeds: range, table: str) -> list[str]:
    seconds = []
    for y, seed in zip(targets, seeds, strict=True):
        began = time.process_time()
        FormulaRegressor(formula, random_state=seed).fit(X, y)
        seconds.append(time.process_time() - began)
    return [f"`{formula}`", table, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"]
