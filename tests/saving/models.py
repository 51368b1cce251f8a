"""One small fitted model of each estimator.

`python -m tests.saving.models` keeps them, with their answers, in the folder of the current format.
The folders of released formats never change.
"""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fewterms
from fewterms._saving.migrations import current_version

FIXTURES = Path(__file__).parent / "fixtures"
GUESS = "a*`T (°C)`/(b + lambda) + a"


def training_table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(1, 5, (40, 3)).round(3), columns=["T (°C)", "lambda", "idle"])
    X["copy"] = X["T (°C)"]
    X["site"] = random.choice(["north", "south", "=east"], 40)
    y = 3 * X["T (°C)"] / X["lambda"] + 4 * (X["site"] == "south") + random.normal(0, 0.1, 40)
    return X, y.rename("yield")


def target_for(name):
    y = training_table()[1]
    labels = np.where(y > y.median(), "high", "low")
    return {"EnsembleSelector": labels, "StabilitySelector": y.round()}.get(name, y)


@cache
def fitted(name):
    settings = {
        "SymbolicRegressor": {"population_size": 900, "generations": 20, "guesses": [GUESS]},
        "FormulaRegressor": {
            "formula": ["a*`T (°C)`/lambda + b[site]", "a*b*michaelis_menten(lambda)"],
            "bounds": {"a": (0, None)},
        },
        "GPSRMRegressor": {"population_size": 60, "generations": 4, "fitness": "aic"},
        "EnsembleSelector": {"n_estimators": 8, "always_include": ["site"]},
        "PST2ESelector": {"n_estimators": 8, "groups": {"pair": ("lambda", "idle")}},
        "PBoostGASelector": {"n_estimators": 8, "rounds": 4},
        "PGASelector": {"n_estimators": 8, "keep": 0.5, "threshold": "mean"},
        "BolassoSelector": {"n_estimators": 8},
        "RandomLassoSelector": {"n_estimators": 8, "subset_size": 3},
        "BaggedStepwiseSelector": {"n_estimators": 8, "prune_by": "size"},
        "StabilitySelector": {"n_estimators": 8, "family": "poisson"},
    }[name]
    model = getattr(fewterms, name)(random_state=0, **settings)
    error_bars = {"sigma": 0.1 + 0.005 * target_for(name)} if name == "SymbolicRegressor" else {}
    return model.fit(training_table()[0], target_for(name), **error_bars)


def answers(model, X):
    """What a user can get from a model, as lists of numbers."""
    found = {}
    if hasattr(model, "get_support"):
        found |= {"support": model.get_support(), "predictions": model.model_.predict(X)}
    else:
        found["predictions"] = model.predict(X)
    if hasattr(model, "candidates_"):
        found["interval"] = model.predict_interval(X, level=0.8)
        found["interval with error bars"] = model.predict_interval(X, sigma=0.3)
        found["constants"] = model.constants_[["value", "standard_error"]]
        others = deepcopy(model)
        found["candidates"] = [others.choose(row).predict(X) for row in model.candidates_.index]
    if hasattr(model, "feature_importances_"):
        found["importances"] = model.feature_importances_
    return {key: np.asarray(value, dtype=float).tolist() for key, value in found.items()}


ESTIMATORS = [name for name in fewterms.__all__ if name.endswith(("Regressor", "Selector"))]

if __name__ == "__main__":
    folder = FIXTURES / f"format-{current_version()}"
    folder.mkdir(parents=True, exist_ok=True)
    rows = training_table()[0].head(6)
    expected = {"rows": rows.to_dict("list")}
    for name in ESTIMATORS:
        fewterms.save(fitted(name), folder / f"{name}.json")
        expected[name] = answers(fitted(name), rows)
    (folder / "answers.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
