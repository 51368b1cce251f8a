"""Each cell runs one claim once, by one route, on one design."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.optimize import curve_fit

from benchmarks.claims.designs import DESIGNS, LEVEL, Table
from fewterms import (
    EnsembleSelector,
    FormulaRegressor,
    SymbolicClassifier,
    SymbolicRegressor,
    report,
)
from fewterms._common.arrays import Floats

_SLOPE = 0.5
_LINES = {
    "auto": "a + b*x",
    "poisson": "exp(a + b*x)",
    "binomial": "1/(1 + exp(-(a + b*x)))",
    "cox": "exp(b*x)",
}


class Reading(NamedTuple):
    """`rate` is 1 if the interval covered, or the event happened; or a share of rows."""

    rate: float
    oracle: float = np.nan
    width: float = np.nan
    oracle_width: float = np.nan


class Cell(NamedTuple):
    claim: str
    route: str
    design: str
    run: Callable[[Generator], Reading]

    @property
    def is_search(self) -> bool:
        return (
            self.route in ("search", "each")
            or self.claim == "held-out verdict"
            or (self.route == "selector" and self.claim != "interval")
        )


def _covers(truth: Any, ends: Any, oracle: Any = (np.nan, np.nan)) -> Reading:
    own, other = (np.mean((low <= truth) & (truth <= high)) for low, high in (ends, oracle))
    widths = (np.mean(high - low) for low, high in (ends, oracle))
    return Reading(own, np.nan if np.isnan(oracle[0]).any() else other, *widths)


def _ends(estimate: Any) -> tuple[float, float]:
    return estimate.lower, estimate.upper


def _fitted(route: str, table: Table, **settings: Any) -> Any:
    X, family = table.X, table.family
    if route == "formula":
        model: Any = FormulaRegressor(_LINES[family], family=family)
    elif route == "selector":
        model = EnsembleSelector(family=family, **settings)
    else:
        model = SymbolicClassifier() if family == "binomial" else SymbolicRegressor(family=family)
        model.set_params(**settings)
    return model.set_params(random_state=0).fit(X, table.y, **table.given)


def _slope_of(selector: EnsembleSelector, column: str) -> tuple[float, float]:
    return _ends(selector.derive(f"b_{column}", LEVEL))


def slope(route: str, design: str, rng: Generator) -> Reading:
    table = DESIGNS[design](rng, _SLOPE)
    assert table.oracle is not None
    if route == "formula":
        return _covers(_SLOPE, _ends(_fitted(route, table).derive("b", LEVEL)), table.oracle())
    selector = _fitted(route, table, always_include=["x"], effects="linear")
    return _covers(_SLOPE, _slope_of(selector, "x"), table.oracle())


def contrast(route: str, design: str, rng: Generator) -> Reading:
    """Of a forced column. Its 95% interval is narrowed to the others' level."""
    table = DESIGNS[design](rng, _SLOPE)
    assert table.oracle is not None
    found = _fitted(route, table, always_include=["x"]).contrasts_.set_index("column").loc["x"]
    ends = found[["lower", "upper"]].to_numpy(float)
    ends = ends if table.family == "auto" else np.log(ends)
    reach = np.ptp(ends) / 2 * stats.norm.isf((1 - LEVEL) / 2) / stats.norm.isf(0.025)
    return _covers(_SLOPE, (ends.mean() - reach, ends.mean() + reach), table.oracle())


def verdict(design: str, rng: Generator) -> Reading:
    """Whether a line through noise is said to beat the mean on held-out rows."""
    table = DESIGNS[design](rng, 0.0)
    account = report(_fitted("formula", table), table.X, table.y, **table.given)
    return Reading(json.loads(account.to_json())["validation"]["beats_mean"])


def plate(is_flat: bool, rng: Generator) -> Reading:
    """Of 12 curves, a third are flat and a third do not reach their plateau.

    Whether any flat one gets a potency, or the share of the others' intervals that cover.
    """
    dose, kinds = np.geomspace(0.01, 100, 8).repeat(2), np.arange(12) % 3
    halves = np.where(kinds == 1, rng.uniform(30, 200, 12), rng.lognormal(0, 1, 12))
    means = np.where(kinds == 0, 0, 100)[:, None] * dose / (dose + halves[:, None])
    X = pd.DataFrame({"dose": np.tile(dose, 12), "compound": np.arange(12).repeat(len(dose))})
    model = FormulaRegressor("logistic4(dose)", each="compound", random_state=0)
    curves = model.fit(X, rng.normal(means, 5).ravel()).curves_
    has_potency = curves["ec50"].notna().to_numpy()
    if is_flat:
        return Reading(has_potency[kinds == 0].any())
    own = curves[has_potency & (kinds > 0)]
    return _covers(halves[own.index], (own["ec50_lower"], own["ec50_upper"]))._replace(width=np.nan)


def find(route: str, design: str, true_slope: float, rng: Generator) -> Reading:
    """The oracle is its interval's test of the one column, at the level of a given formula's."""
    table = DESIGNS[design](rng, true_slope)
    found = _fitted(route, table).found_
    if table.oracle is None or not true_slope:
        return Reading(found)
    low, high = table.oracle()
    z = (low + high) / (high - low) * stats.norm.isf((1 - LEVEL) / 2)
    tried = 1 if route == "formula" else table.X.shape[1]
    return Reading(found, abs(z) > stats.norm.isf(0.025 / tried))


def band(route: str, design: str, rng: Generator) -> Reading:
    table, new = DESIGNS[design](rng, 2 * _SLOPE), DESIGNS[design](rng, 2 * _SLOPE)
    return _covers(new.y, _fitted(route, table).predict_interval(new.X, LEVEL))


def selected_slopes(rng: Generator) -> Reading:
    """Of whatever is selected, among a few faint effects and many idle columns."""
    while True:
        X = pd.DataFrame(rng.normal(size=(100, 20))).add_prefix("z")
        truth = pd.Series(np.r_[0.6, 0.3, 0.2, 0.15, np.zeros(16)], X.columns)
        selector = EnsembleSelector(effects="linear", random_state=0).fit(X, rng.normal(X @ truth))
        if names := list(X.columns[selector.support_]):
            return _covers(truth[names], np.transpose([_slope_of(selector, n) for n in names]))


def false_discoveries(rng: Generator) -> Reading:
    X = rng.normal(size=(120, 30)) + 0.6 * rng.normal(size=(120, 1))
    y = rng.normal(X[:, :6] @ np.linspace(0.2, 0.6, 6))
    support = EnsembleSelector(fdr=0.1, random_state=0).fit(X, y).support_
    return Reading(support[6:].sum() / max(support.sum(), 1))


def _saturation(x: Floats, top: float, half: float) -> Floats:
    return top * x / (half + x)


def _assay(rng: Generator, share: float) -> tuple[FormulaRegressor, Floats, Floats]:
    x = np.geomspace(0.2, 30, 10).repeat(3)
    y = rng.normal(_saturation(x, 10, 3), np.hypot(0.15, share * _saturation(x, 10, 3)))
    model = FormulaRegressor("michaelis_menten(x)", random_state=0)
    return model.fit(pd.DataFrame({"x": x}), y), x, y


def derived(share: float, rng: Generator) -> Reading:
    """The oracle is least squares too, and is told each row's variance."""
    model, x, y = _assay(rng, share)
    top, half = curve_fit(_saturation, x, y, [10, 3])[0]
    moves = np.array([1 / half, -top / half**2]) @ np.linalg.pinv(
        np.c_[x / (half + x), -top * x / (half + x) ** 2]
    )
    reach = np.linalg.norm(moves * np.hypot(0.15, share * _saturation(x, 10, 3)))
    oracle = stats.norm.interval(LEVEL, top / half, reach)
    return _covers(10 / 3, _ends(model.derive("vmax/km", LEVEL)), oracle)


def inverted(share: float, rng: Generator) -> Reading:
    model, truth = _assay(rng, share)[0], np.array([0.5, 1.5, 4.0])
    signals = rng.normal(means := _saturation(truth, 10, 3), np.hypot(0.15, share * means))
    return _covers(truth, _ends(model.invert(signals, LEVEL, within=(-1, 300))))


def constant_at_a_bound(rng: Generator) -> Reading:
    x = np.linspace(0, 4, 20)
    model = FormulaRegressor("a + b*x", bounds={"a": (0, None)}, random_state=0)
    model.fit(pd.DataFrame({"x": x}), rng.normal(0.1 + x, 0.4))
    return _covers(0.1, _ends(model.derive("a", LEVEL)))


def panel(pool: bool | str, rng: Generator) -> Reading:
    """Each compound's own rate or, if they are pooled, their geometric mean."""
    rates, t = rng.lognormal(np.log(0.5), 0.5, 8), np.linspace(0, 6, 8)
    X = pd.DataFrame({"t": np.tile(t, 8), "compound": np.array(list("abcdefgh")).repeat(8)})
    y = rng.normal(10 * np.exp(-rates.repeat(8) * X["t"]), 0.5)
    model = FormulaRegressor("top*exp(-k[compound]*t)", pool=pool, random_state=0).fit(X, y)
    if pool is True:
        return _covers(0.5, _ends(model.derive("k", LEVEL)))
    return _covers(rates, _ends(model.constants_.filter(like="[", axis=0)))


def group_p_value(rng: Generator) -> Reading:
    X = pd.DataFrame({"t": np.tile(np.linspace(0, 6, 8), 3), "g": np.array(list("abc")).repeat(8)})
    y = rng.normal(10 * np.exp(-0.5 * X["t"]), 0.5)
    model = FormulaRegressor("top*exp(-k[g]*t)", random_state=0).fit(X, y)
    return Reading(model.groups_["p_value"].iloc[0] < 0.05)


def outliers(design: str, rng: Generator) -> Reading:
    return Reading(_fitted("search", DESIGNS[design](rng, 4 * _SLOPE)).outliers_.any())


_FORCED = ["clean", "triplicates", "subjects whose slopes differ", "overdispersed counts"]
_NOISES = ["clean", "ten rows", "growing noise", "skewed noise", "heavy tails", "triplicates"]
_NOISES += ["drift", "subjects whose slopes differ", "overdispersed counts", "mostly zero"]
_BANDS = ["clean", "growing noise", "triplicates", "subjects", "overdispersed counts"]
_SINGLE = [name for name in DESIGNS if name not in ("confounded", "mostly zero")]
_FAINT = {"clean": 0.5, "subjects": 0.13, "overdispersed counts": 0.4}
_ROUTES = ("formula", "selector", "search")

CELLS = [
    *(Cell("interval", "formula", d, partial(slope, "formula", d)) for d in _SINGLE),
    *(
        Cell("interval", "selector", d, partial(slope, "selector", d))
        for d in (*_FORCED, "confounded")
    ),
    *(
        Cell("contrast", "search", d, partial(contrast, "search", d))
        for d in ("confounded", "survival")
    ),
    Cell("interval", "each", "plate", partial(plate, False)),
    Cell("false find", "each", "plate", partial(plate, True)),
    *(
        Cell("held-out verdict", "formula", d, partial(verdict, d))
        for d in ("clean", "triplicates")
    ),
    Cell("interval", "selector", "after selection", selected_slopes),
    Cell("interval", "formula", "constant near its bound", constant_at_a_bound),
    Cell("interval", "formula", "panel of compounds", partial(panel, "auto")),
    Cell("interval", "formula", "pooled mean", partial(panel, True)),
    *(
        Cell(claim, "formula", name, partial(run, share))
        for claim, run in (("derive", derived), ("invert", inverted))
        for name, share in (("clean", 0.0), ("growing noise", 0.08))
    ),
    *(Cell("band", "formula", d, partial(band, "formula", d)) for d in _BANDS),
    *(Cell("band", r, "growing noise", partial(band, r, "growing noise")) for r in _ROUTES[1:]),
    Cell("p-value", "formula", "groups that do not differ", group_p_value),
    Cell("false discoveries", "selector", "correlated columns", false_discoveries),
    *(Cell("outliers", "search", d, partial(outliers, d)) for d in ("clean", "growing noise")),
    *(Cell("false find", r, d, partial(find, r, d, 0.0)) for r in _ROUTES for d in _NOISES),
    *(Cell("power", r, d, partial(find, r, d, b)) for r in _ROUTES for d, b in _FAINT.items()),
]


def readings(cell: Cell, runs: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(cell.run(np.random.default_rng([seed, run])) for run in range(runs))
