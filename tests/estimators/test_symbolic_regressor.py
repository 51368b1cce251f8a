import copy
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from fewterms import SymbolicRegressor
from fewterms._search.breeding.islands import Island


def noisy_law(seed=0, rows=40):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 4, (rows, 4))
    return X, 1.7 * X[:, 0] * np.exp(-0.6 * X[:, 2]) + 0.9 + rng.normal(0, 0.1, rows)


def quick(**parameters):
    return SymbolicRegressor(**{"generations": 10, "random_state": 0} | parameters)


def test_scikit_learns_checks():
    excused = {"check_sample_weight_equivalence_on_dense_data": "the search is randomised"}
    model = SymbolicRegressor(population_size=100, generations=2, max_size=12)
    results = check_estimator(model, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert [each for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("n_restarts", [1, 3])
def test_one_result_for_any_n_jobs(n_restarts):
    fits = [quick(n_jobs=jobs, n_restarts=n_restarts).fit(*noisy_law()) for jobs in (1, 2, 3)]
    assert len({tuple(each.candidates_["formula"]) for each in fits}) == 1


def test_one_result_in_a_fresh_process(tmp_path):
    X, y = noisy_law()
    model = quick().fit(X, y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, y)))
    script = (
        "import pickle, sys; model, X, y = pickle.load(open(sys.argv[1], 'rb'));"
        "print(model.predict(X).tolist()); print(model.fit(X, y).formula_)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert printed.splitlines() == [str(copy.deepcopy(model).predict(X).tolist()), model.formula_]


def test_threads_and_grid_search():
    X, y = noisy_law()
    with ThreadPoolExecutor(3) as pool:
        formulas = set(pool.map(lambda _: quick(n_jobs=2).fit(X, y).formula_, range(3)))
    assert formulas == {quick().fit(X, y).formula_}
    grid = GridSearchCV(quick(), {"max_size": [1, 20]}, cv=2, n_jobs=2, error_score="raise")
    assert grid.fit(X, y).best_params_ == {"max_size": 20}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork():
    expected = quick(n_jobs=2).fit(*noisy_law()).formula_
    if (child := os.fork()) == 0:
        try:
            os._exit(int(quick(n_jobs=2).fit(*noisy_law()).formula_ != expected))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@settings(max_examples=6, phases=[Phase.generate])
@given(
    seed=st.integers(0, 99),
    powers=st.lists(st.floats(-20, 20), min_size=5, max_size=5),
    order=st.permutations(range(4)),
)
def test_units_and_order_of_columns_do_not_change_what_is_found(seed, powers, order):
    X, y = noisy_law(seed)
    *scales, unit = 10 ** np.array(powers)
    changed = (X * scales)[:, order]
    plain, other = quick().fit(X, y), quick().fit(changed, y * unit)
    assert other.expression_.size == plain.expression_.size
    np.testing.assert_allclose(other.predict(changed) / unit, plain.predict(X), rtol=1e-5)


def test_a_weight_is_a_repeat_count():
    X, y = noisy_law()
    weights = np.arange(40) % 3
    weighted = quick(guesses="a*x0*exp(b*x2) + c", max_size=1).fit(X, y, weights)
    repeated = copy.deepcopy(weighted).fit(X.repeat(weights, axis=0), y.repeat(weights))
    [first], [second] = weighted.guess_constants_.values(), repeated.guess_constants_.values()
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_intervals_cover_fresh_points():
    covered = []
    for seed in range(8):
        model = quick().fit(*noisy_law(seed))
        X, y = noisy_law(100 + seed, rows=500)
        lower, upper = model.predict_interval(X, level=0.9)
        covered.append(np.mean((lower < y) & (y < upper)))
    assert 0.85 < np.mean(covered) < 0.95


def test_a_time_limit_ends_the_search_and_is_flagged():
    model = quick(generations=10**9, max_time=0.2).fit(*noisy_law())
    assert (model.stopped_, model.found_) == ("time", True)
    assert quick(max_time=1e6).fit(*noisy_law()).stopped_ is None


@pytest.mark.parametrize(("n_restarts", "n_jobs"), [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_ctrl_c_keeps_the_best_so_far(monkeypatch, n_restarts, n_jobs):
    from _thread import interrupt_main

    calls, evolve = iter(range(10**9)), Island.evolve

    def interrupted(*arguments):
        if next(calls) == 20:
            interrupt_main()
        evolve(*arguments)

    monkeypatch.setattr(Island, "evolve", interrupted)
    before = set(threading.enumerate())
    model = quick(generations=10**4, n_restarts=n_restarts, n_jobs=n_jobs).fit(*noisy_law())
    assert model.stopped_ == "interrupt"
    assert model.candidates_["origin"][0] == "search"
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_a_longer_search_keeps_no_more():
    short, long = (quick(generations=count).fit(*noisy_law()) for count in (20, 100))
    assert len(pickle.dumps(long)) < 1.5 * len(pickle.dumps(short))


def test_the_progress_bar_leaves_standard_output_clean(capsys):
    quick(verbose=1).fit(*noisy_law())
    printed = capsys.readouterr()
    assert (printed.out, "Searching" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"criterion": "best"}, {}, "criterion must be one of"),
        ({"operators": ["add", "tan"]}, {}, "Unknown operator 'tan'"),
        ({"max_size": 0}, {}, "max_size"),
        ({"max_size": 10**9}, {}, "max_size"),
        ({"generations": 2.5}, {}, "generations"),
        ({"max_time": -1}, {}, "max_time"),
        ({}, {"sigma": np.zeros(40)}, "sigma must be positive"),
        ({}, {"sigma": np.ones(3)}, "sigma has shape"),
        ({}, {"sample_weight": np.full(40, 1 / 40)}, "adds up to only 1"),
    ],
)
def test_a_bad_setting_is_named(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        quick(**parameters).fit(*noisy_law(), **arguments)


@pytest.mark.parametrize("operators", [["mul"], ["sub"], ["neg"], ["sin"], ["div", "tanh", "abs"]])
def test_any_set_of_operators_works(operators):
    X, y = noisy_law()
    assert quick(operators=operators, generations=2).fit(X, y).score(X, y) > -0.05  # a median


def test_a_dict_is_named():
    with pytest.raises(TypeError, match="DataFrame"):
        quick().fit({"x": [1, 2, 3]}, [1, 2, 3])


def test_constant_columns_alone_give_the_mean():
    model = quick().fit(np.ones((10, 2)), np.arange(10.0))
    assert float(model.formula_) == pytest.approx(4.5)
