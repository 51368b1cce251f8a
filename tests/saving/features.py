"""One small fitted model for each kind of outcome and of prior knowledge.

`python -m tests.saving.features` keeps them, with their answers, as `tests.saving.models` does.
"""

import json

import numpy as np
import pandas as pd

import fewterms
from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor
from fewterms._saving.migrations import current_version
from tests.saving.models import FIXTURES

SMALL = {"population_size": 100, "generations": 5, "max_size": 12, "random_state": 0}


def rows():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.uniform(1, 5, 60).round(2), "plate": list("abcd") * 15})


def fitted_models():
    X, rng = rows(), np.random.default_rng(1)
    y = rng.normal(np.tile([1, 1.5, 2, 3], 15) * X.x**2, 0.3)
    grades = np.digitize(X.x + rng.logistic(0, 0.4, 60), [2.3, 3.7])
    labels, times = np.array(["low", "mid", "top"])[grades], rng.exponential(np.exp(3 - X.x))
    counts, is_cut = rng.negative_binomial(5, 5 / (5 + 2 * X.x**2)), np.arange(60) % 5 == 0
    wild = 2 * X.x + rng.normal(0, 0.1, 60) + 50 * (X.index == 7)

    def search(**settings):
        return SymbolicRegressor(**settings, **SMALL)

    def select(**settings):
        return EnsembleSelector(n_estimators=8, random_state=0, **settings)

    return {
        "binomial": SymbolicClassifier(**SMALL).fit(X, grades > 0),
        "multinomial": SymbolicClassifier(**SMALL).fit(X, labels),
        "ordinal": SymbolicClassifier(ordered=True, **SMALL).fit(X, grades),
        "counts": search(family="negative_binomial").fit(X, counts, exposure=2.0),
        "cox": search(family="cox").fit(X, times, censored=is_cut),
        "student": search(family="student", monotonic_cst={"x": 1}).fit(X, wild),
        "limits": FormulaRegressor("a*x^b", family="lognormal").fit(
            X, y.clip(3), censored=-1 * (y < 3)
        ),
        "by": search(by="plate").fit(X, y),
        "template": search(template="a + f(x)", target_range=(0, None)).fit(X, y),
        "units": search(units={"x": "s"}, target_units="m").fit(X, y),
        "strata": FormulaRegressor("exp(b*x)", family="cox").fit(X, times, strata=X.plate),
        "each": FormulaRegressor("a*x^b", each="plate", random_state=0).fit(X, y),
        "step": FormulaRegressor("a + b*(x > c)", random_state=0).fit(X, y),
        "selected_cox": select(family="cox").fit(X, times, censored=is_cut),
        "selected_classes": select(refit="averaged").fit(X, labels),
    }


def answers(model, X):
    """What a user can get from a model, as lists of numbers."""
    if hasattr(model, "curves_"):
        curves = model.curves_.drop(columns="status").to_numpy(float)
        return {"curves": curves.tolist(), "interval": np.array(model.predict_interval(X)).tolist()}
    found = {"importances": model.feature_importances_}
    if isinstance(model, EnsembleSelector):
        refits = {"ordinary": model.model_, "averaged": model.averaged_model_ or model.model_}
        found |= {key: each.expression.evaluate(X) for key, each in refits.items()}
    elif isinstance(model, SymbolicClassifier):
        found |= {"chances": model.predict_proba(X), "average": model.predict_proba_average(X)}
        found["interval"] = model.predict_interval(X)
    else:
        found |= {"predictions": model.predict(X), "interval": model.predict_interval(X)}
        found["constants"] = model.constants_[["value", "standard_error", "lower", "upper"]]
        found["groups"] = model.groups_[["mean", "spread", "p_value"]]
        if isinstance(model, SymbolicRegressor):
            found |= {"average": model.predict_average(X), "wild": np.flatnonzero(model.outliers_)}
        if model.family_ == "cox":
            strata = X.plate if isinstance(model, FormulaRegressor) else None
            found["survival"] = model.predict_survival_interval(X, [0.1, 0.5], strata=strata)
    return {key: np.asarray(value, dtype=float).tolist() for key, value in found.items()}


if __name__ == "__main__":
    folder = FIXTURES / f"format-{current_version()}" / "features"
    folder.mkdir(parents=True, exist_ok=True)
    expected = {"rows": rows().head(4).to_dict("list")}
    for name, model in fitted_models().items():
        fewterms.save(model, folder / f"{name}.json")
        expected[name] = answers(model, rows().head(4))
    (folder / "answers.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
