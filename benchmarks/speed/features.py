"""Each feature as a table, a Python call and a command. No table here was tuned on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import fewterms
from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor

DOSES = np.geomspace(0.01, 100, 8).repeat(2)
_LAW, _TEMPLATE = "a*x0*x1/(b + x2)", "f(x0)*x1/g(x2)"
_UNITS = {"x0": "kg", "x1": "m", "x2": "s"}


class Feature(NamedTuple):
    table: Callable[[int], pd.DataFrame]  # of this size, with the target `y`
    sizes: tuple[int, int]
    unit: str
    call: Callable[[pd.DataFrame, pd.Series], Any]
    words: str  # of the command, in which TABLE and MODEL stand for files


def measurements(rows: int, columns: int = 4) -> pd.DataFrame:
    rng = np.random.default_rng(2027)
    X = pd.DataFrame(rng.uniform(1, 5, (rows, columns))).add_prefix("x")
    return X.assign(y=rng.normal(3 * X.x0 * X.x1 / (1 + X.x2), 0.6))


def _outcome(draw: Callable[..., Any]) -> Callable[[int], pd.DataFrame]:
    def table(rows: int) -> pd.DataFrame:
        X = measurements(rows)
        return X.assign(y=draw(np.random.default_rng(1), np.log(X.x0 / X.x1)))

    return table


def classes(count: int, rows: int = 600) -> pd.DataFrame:
    X = measurements(rows)
    return X.assign(y="c" + pd.qcut(X.y, count, labels=False).astype(str))


def groups(count: int) -> pd.DataFrame:
    rng, x = np.random.default_rng(2), np.tile(np.linspace(0.5, 8, 8), count)
    y = rng.normal(rng.lognormal(2, 0.3, count).repeat(8) * x / (2 + x), 0.3)
    return pd.DataFrame({"g": [f"g{at // 8}" for at in range(len(x))], "x": x, "y": y})


def plate(curves: int) -> pd.DataFrame:
    """A tenth of the curves are flat, and about as many do not reach their plateau."""
    rng = np.random.default_rng(3)
    halves = np.where(np.arange(curves) % 10 == 9, np.inf, rng.lognormal(0.5, 2, curves))
    y = rng.normal(100 / (1 + DOSES / halves[:, None]), 4).ravel()
    wells = np.arange(curves).repeat(len(DOSES))
    return pd.DataFrame({"well": wells, "dose": np.tile(DOSES, curves), "y": y})


def _with_blanks(rows: int) -> pd.DataFrame:
    table = measurements(rows)
    return table.assign(x0=table.x0.mask(np.random.default_rng(4).random(rows) < 0.3))


def _fit(kind: type, **settings: Any) -> Callable[[pd.DataFrame, pd.Series], Any]:
    return lambda X, y: kind(random_state=0, **settings).fit(X, y)


def _search(flags: str, table: Callable[[int], pd.DataFrame], **settings: Any) -> Feature:
    kind = SymbolicClassifier if table is _YES_OR_NO or "ordered" in settings else SymbolicRegressor
    return Feature(table, (100, 1000), "rows", _fit(kind, **settings), f"{_FIT} {flags}")


def saved_model() -> FormulaRegressor:
    table = measurements(100)
    return FormulaRegressor(_LAW, random_state=0).fit(table.drop(columns="y"), table.y)


def _of_saved(call: Callable[..., Any], words: str, sizes: tuple[int, int]) -> Feature:
    return Feature(measurements, sizes, "rows", lambda X, y: call(_SAVED, X, y), words)


_SAVED = saved_model()
_FIT, _SELECT = (f"{command} TABLE -t y --no-validate" for command in ("fit", "select"))
_YES_OR_NO = _outcome(lambda rng, eta: 1 * (rng.random(len(eta)) < expit(2 * eta)))
_GRADES = _outcome(lambda rng, eta: np.digitize(rng.logistic(2 * eta), [-1, 0, 1]))
_COUNTS = _outcome(lambda rng, eta: rng.poisson(5 * np.exp(eta)))
_TIMES = _outcome(lambda rng, eta: rng.exponential(np.exp(-eta)))
_UNIT_FLAGS = " ".join(f"--unit {name}={unit}" for name, unit in _UNITS.items())
_SMALL, _LONG = (100, 1000), (10_000, 100_000)

FEATURES = {
    "Search": _search("", measurements),
    "Search, long": _search("", measurements)._replace(sizes=_LONG),
    "Search, wide": _search("", lambda columns: measurements(100, columns))._replace(
        unit="columns"
    ),
    "Template": _search(f"--template {_TEMPLATE}", measurements, template=_TEMPLATE),
    "Units": _search(
        f"{_UNIT_FLAGS} --target-units kg*m/s", measurements, units=_UNITS, target_units="kg*m/s"
    ),
    "Blanks": _search("", _with_blanks),
    "Yes or no": _search("", _YES_OR_NO),
    "Grades": _search("--family ordinal", _GRADES, ordered=True),
    "Counts": _search("--family poisson", _COUNTS, family="poisson"),
    "Survival": _search("--family cox", _TIMES, family="cox"),
    "Classes": Feature(classes, (2, 20), "classes", _fit(SymbolicClassifier), _FIT),
    "`by`": _search("--by g", groups, by="g")._replace(sizes=(40, 400), unit="groups"),
    "Given formula": Feature(
        measurements,
        (100, 100_000),
        "rows",
        _fit(FormulaRegressor, formula=_LAW),
        f"{_FIT} --formula {_LAW.replace(' ', '')}",
    ),
    "`each`": Feature(
        plate,
        (1000, 10_000),
        "curves",
        _fit(FormulaRegressor, formula="logistic4(dose)", each="well"),
        f"{_FIT} --formula logistic4(dose) --each well",
    ),
    "Selection, wide": Feature(
        lambda columns: measurements(100, columns),
        (500, 5000),
        "columns",
        _fit(EnsembleSelector),
        _SELECT,
    ),
    "Selection, long": Feature(
        lambda rows: measurements(rows, 20), _LONG, "rows", _fit(EnsembleSelector), _SELECT
    ),
    "Search, validated": Feature(
        measurements,
        _SMALL,
        "rows",
        lambda X, y: fewterms.report(_fit(SymbolicRegressor)(X, y), X, y),
        "fit TABLE -t y",
    ),
    "Report": _of_saved(
        lambda model, X, y: fewterms.report(model, X, y, folds=0)._repr_html_(),
        f"{_FIT} --formula {_LAW.replace(' ', '')} --report TABLE.html",
        _SMALL,
    ),
    "Predict, with a band": _of_saved(
        lambda model, X, y: model.predict_interval(X),
        "predict MODEL TABLE --interval 0.9",
        (100, 100_000),
    ),
    "Evaluate": _of_saved(fewterms.evaluate, "evaluate MODEL TABLE -t y", (100, 100_000)),
}
