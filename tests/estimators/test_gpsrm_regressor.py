import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from fewterms import GPSRMRegressor, vc_bound
from fewterms._kernels.trees.operators import BRED_OPERATORS
from fewterms._published.gpsrm.evolution import FITNESS
from fewterms._published.gpsrm.population import Nursery

X = np.random.default_rng(0).uniform(-3, 3, (40, 2))
Y = X[:, 0] * X[:, 1] + X[:, 0] + np.random.default_rng(1).normal(0, 0.3, 40)
EVERY_OPERATOR = BRED_OPERATORS


def small(**settings):
    return GPSRMRegressor(**{"population_size": 80, "generations": 6, "random_state": 0} | settings)


def story(model):
    return model.history_.astype({"expression": str}).to_csv()


def test_the_defaults_are_the_papers_table_2():
    published = {
        "fitness": "srm",
        "population_size": 500,
        "generations": 50,
        "crossover_rate": 0.9,
        "mutation_rate": 0.1,
        "elitism_rate": 0.01,
        "max_depth": 10,
        "init_depth": (2, 6),
        "operators": ("add", "sub", "mul", "div", "square", "sqrt", "neg"),
        "top_share": 0.2,
        "bound_on": "rmse",
    }
    assert published.items() <= GPSRMRegressor().get_params().items()


def test_passes_scikit_learns_checks():
    check_estimator(small(population_size=150), on_skip=None)


@pytest.mark.parametrize("fitness", FITNESS)
def test_every_fitness_finds_an_easy_formula_and_reports_it_truly(fitness):
    model = small(fitness=fitness, population_size=300, generations=10).fit(X, Y)
    history = model.history_
    assert model.error_ == pytest.approx(np.sqrt(np.mean((model.predict(X) - Y) ** 2)), rel=1e-9)
    assert model.error_ < 0.35
    assert model.bound_ == pytest.approx(vc_bound(model.error_, model.vc_dimension_, len(Y)), 1e-12)
    assert history["generation"].tolist() == list(range(10))
    for row in history.itertuples():
        assert row.error == pytest.approx(np.sqrt(np.mean((row.expression.evaluate(X) - Y) ** 2)))
        assert row.size == row.expression.size
    assert (
        model.expression_
        in history["expression"][history["score"] == history["score"].min()].tolist()
    )


@pytest.mark.parametrize("parameters", ["constants", "leaves"])
def test_the_bound_keeps_trees_smaller_than_standard_gp_does(parameters):
    def mean_size(**settings):
        models = (
            small(population_size=200, generations=30, random_state=seed, **settings)
            for seed in range(4)
        )
        return np.mean([model.fit(X, Y + 2 * np.sin(9 * Y)).expression_.size for model in models])

    assert mean_size(parameters=parameters, reading="linearised") < mean_size(fitness="rmse") / 1.5


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("seed", range(6))
def test_the_exported_python_is_the_model(seed):
    table = np.vstack([X, [[0, 0], [1e-12, -1e-12]]])  # where the protection shows
    model = small(fitness="rmse", operators=EVERY_OPERATOR, random_state=seed).fit(X, np.sin(Y))
    for expression in set(model.history_["expression"]):
        exec(expression.export("python"), namespace := {})
        np.testing.assert_allclose(
            namespace["predict"](table), expression.evaluate(table), rtol=1e-9
        )
    np.testing.assert_array_equal(model.predict(table), model.expression_.evaluate(table))


@pytest.mark.parametrize(
    "settings",
    [{}, {"reading": "linearised", "parameters": "nodes"}, {"fitness": "bias_variance"}],
    ids=str,
)
def test_threads_change_nothing(settings):
    table, target = np.tile(X, (100, 1)), np.tile(Y, 100)
    stories = {story(small(n_jobs=n, **settings).fit(table, target)) for n in (1, 2, 5)}
    assert len(stories) == 1


def test_fits_on_several_threads_do_not_disturb_each_other():
    def fitted(seed):
        return story(small(random_state=seed, parameters="leaves", generations=3).fit(X, Y))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fitted, range(3))) == [fitted(seed) for seed in range(3)]
    assert fitted(0) != fitted(1)


def test_a_fresh_process_unpickles_the_model_and_finds_it_again():
    model = small(parameters="leaves").fit(X, Y)
    program = (
        "import pickle, sys; model, X, y = pickle.load(sys.stdin.buffer);"
        "pickle.dump((model.predict(X), model.fit(X, y)), sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        input=pickle.dumps((model, X, Y)),
        env=os.environ | {"PYTHONHASHSEED": "7"},
    )
    predictions, refitted = pickle.loads(output)
    np.testing.assert_array_equal(predictions, model.predict(X))
    assert story(refitted) == story(clone(model).fit(X, Y)) == story(copy.deepcopy(model))


def test_names_and_categories_reach_the_formula():
    frame = pd.DataFrame({"T (°C)": X[:, 0], "site": np.where(X[:, 1] > 0, "north", "south")})
    target = frame["T (°C)"] * (frame["site"] == "south")
    model = small(population_size=300).fit(frame, target)
    assert "`T (°C)`" in model.formula_
    np.testing.assert_allclose(model.predict(frame), target, atol=1e-12)


def test_a_lasting_champion_is_kept_once():
    model = small(generations=200, fitness="bic").fit(X, X[:, 0] * X[:, 1])
    assert len(set(map(id, model.history_["expression"]))) < 10


@pytest.mark.parametrize("fitness", FITNESS)
@pytest.mark.parametrize(
    ("table", "target"),
    [(X[:3], Y[:3]), (np.ones((9, 1)), Y[:9]), (X, 0 * Y), (X * 1e200, Y * 1e200)],
    ids=["three rows", "constant column", "zero target", "huge"],
)
def test_degenerate_tables_get_a_finite_formula_without_warnings(fitness, table, target, recwarn):
    model = small(fitness=fitness, generations=3).fit(table, target)
    assert np.isfinite([model.error_, *model.predict(table)]).all()
    assert not recwarn


def test_a_time_limit_ends_the_run_and_is_flagged():
    model = small(generations=10**6, max_time=1e-9).fit(X, Y)
    assert (model.stopped_, len(model.history_)) == ("time", 1)
    assert small(max_time=1000).fit(X, Y).stopped_ is None


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    expected, breed, calls = small(generations=3).fit(X, Y), Nursery.breed, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return breed(*arguments)

    monkeypatch.setattr(Nursery, "breed", interrupted)
    model = small().fit(X, Y)
    assert (model.stopped_, story(model)) == ("interrupt", story(expected))


def test_verbose_shows_progress_on_standard_error(capsys):
    small(verbose=1).fit(X, Y)
    shown = capsys.readouterr()
    assert "Evolving" in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fitness", "best"),
        ("fitness", ["srm"]),
        ("reading", None),
        ("parameters", "all"),
        ("bound_on", "mae"),
        ("operators", "add"),
        ("operators", []),
        ("population_size", 1),
        ("population_size", 10**9),
        ("generations", 2.5),
        ("crossover_rate", 0.95),
        ("mutation_rate", -0.1),
        ("elitism_rate", np.nan),
        ("tournament_size", 0),
        ("max_depth", 18),
        ("init_depth", 4),
        ("init_depth", (5, 3)),
        ("init_depth", (2, 40)),
        ("constant_range", (0, np.inf)),
        ("top_share", 0),
        ("max_time", "1 minute"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        small(**{name: value}).fit(X, Y)


def test_bad_data_gets_an_error_that_names_the_cause():
    frame = pd.DataFrame(X, columns=["mass", "speed"])
    for table, target, cause in [
        (frame.assign(speed=np.nan), Y, r"'speed' is all blank"),
        (frame, np.append(Y[1:], np.inf), "y contains infinity in row 39"),
        (frame[:2], Y[:2], "Too few rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            small().fit(table, target)
    with pytest.raises(ValueError, match="Unknown operator 'cosh'"):
        small(operators=["add", "cosh"]).fit(X, Y)
    with pytest.raises(ValueError, match="speed"):
        small().fit(frame, Y).predict(frame[["mass"]])
    hopeless = small(operators=["exp"], init_depth=(7, 7), generations=1)
    with pytest.raises(ValueError, match="Every formula tried was undefined or overflowed"):
        hopeless.fit(X, Y)


def test_the_larger_of_two_columns_is_found():
    model = GPSRMRegressor(operators=["add", "max", "min"], population_size=100, generations=5)
    model.set_params(random_state=0).fit(X, np.maximum(X[:, 0], X[:, 1]))
    assert np.array_equal(model.predict(-X), -np.minimum(X[:, 0], X[:, 1]))
