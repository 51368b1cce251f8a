"""`predict` and `export` import neither numba nor scikit-learn, and answer as estimators do."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd

import fewterms
from tests.cli.commands import write
from tests.conftest import ROOT
from tests.saving.models import FIXTURES, training_table

SCRIPT = """
import json, sys
from fewterms._cli import main
for words in json.load(sys.stdin):
    assert main(words) == 0, words
    heavy = {"numba", "llvmlite", "sklearn"} & sys.modules.keys()
    assert not heavy, (words, heavy)
"""


def run_lightly(commands):
    given = json.dumps([list(map(str, words)) for words in commands])
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], input=given, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_every_kind_of_saved_model():
    X, paths = training_table()[0], sorted(FIXTURES.glob("format-*/[A-Z]*.json"))
    table, commands = write(X), []
    for number, path in enumerate(paths):
        band = ["--interval", 0.8] * path.stem.startswith(("Symbolic", "Formula"))
        commands += [["predict", path, table, "-o", f"{number}.csv", *band], ["export", path]]
    run_lightly(commands)
    assert len(paths) > 10
    for number, path in enumerate(paths):
        model, found = fewterms.load(path), pd.read_csv(f"{number}.csv")
        np.testing.assert_allclose(found["prediction"], model._formula.evaluate(X), rtol=1e-12)
        if "lower" in found:
            np.testing.assert_allclose(found[["lower", "upper"]].T, model.predict_interval(X, 0.8))


def test_answers_classes_survival_and_the_averaged_model():
    rng, standards = np.random.default_rng(0), pd.read_csv(ROOT / "examples/standards.csv")
    X = pd.DataFrame({"x": rng.uniform(0, 3, 60)})
    times, classes = rng.exponential(np.exp(-X.x)), np.digitize(rng.normal(X.x, 0.3), [1, 2])
    own, quick = fewterms.FormulaRegressor, {"population_size": 100, "generations": 2}
    averaged = fewterms.EnsembleSelector(n_estimators=8, refit="averaged", random_state=0)
    models = {
        "curve": own(["logistic4", "line"]).fit(standards[["dose"]], standards.signal),
        "cox": own("exp(b*x)", family="cox").fit(X, times),
        "counts": own("exp(b*x0)", family="poisson").fit(X.to_numpy(), rng.poisson(np.exp(X.x))),
        "classes": fewterms.SymbolicClassifier(**quick, random_state=0).fit(X, classes),
        "averaged": averaged.fit(X, rng.normal(X.x, 2)),
    }
    for name, model in models.items():
        fewterms.save(model, name)
    table, unknowns = write(X.assign(x0=X.x)), ROOT / "examples/unknowns.csv"
    run_lightly(
        [
            ["predict", "curve", unknowns, "--invert", "--signal", "signal"],
            ["export", "curve", "--derive", "ec50*9^(1/hill)", "--derive", "log(ec50)"],
            ["export", "curve", "--choose", 1, "--format", "latex"],
            ["predict", "cox", table, "--times", 0.1, "--interval", 0.9],
            ["predict", "counts", table, "--interval", 0.9],
            ["predict", "classes", table, "--interval", 0.9],
            ["predict", "averaged", table, "-o", "averaged.csv"],
        ]
    )
    expected = averaged.averaged_model_.predict(X)
    assert not np.allclose(expected, averaged.model_.predict(X))
    np.testing.assert_allclose(pd.read_csv("averaged.csv")["prediction"], expected)
