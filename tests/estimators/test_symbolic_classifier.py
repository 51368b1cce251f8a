import copy
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

from fewterms import Expression, SymbolicClassifier, load, save
from fewterms._model.likelihoods.classes import Dichotomy, choose_dichotomies
from fewterms._model.observations import Observations

GRADES = ["mild", "moderate", "bad", "worst"]


def quick(**parameters):
    return SymbolicClassifier(**{"generations": 6, "random_state": 0} | parameters)


def draw(kind, seed=0, rows=300):
    """The columns, the labels, and the true probabilities of the sorted labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=["a", "b", "idle"])
    if kind == "two":
        labels, chances = ["no", "yes"], expit(np.outer(2 * X.a * X.b, [-1, 1]))
    elif kind == "several":
        labels = ["ash", "elm", "oak"]
        chances = softmax(np.c_[2 * X.b, 4 * X.a - 2, -2 * X.b], axis=1)
    else:
        higher = expit((X.a**2 - X.b).to_numpy()[:, None] - [0, 1.5, 3])
        labels, chances = GRADES, -np.diff(higher, prepend=1, append=0)
    y = np.take(labels, (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1))
    return X, y, chances[:, np.argsort(labels)]


@cache
def fitted(kind):
    return quick(ordered=GRADES if kind == "ordered" else False).fit(*draw(kind)[:2])


every_kind = pytest.mark.parametrize("kind", ["two", "several", "ordered"])


def test_scikit_learns_checks():
    excused = {"check_sample_weight_equivalence_on_dense_data": "the search is randomised"}
    model = SymbolicClassifier(population_size=20, generations=1, max_size=20)
    results = check_estimator(model, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert [each for each in results if each["status"] == "failed"] == []


@every_kind
def test_the_probabilities_are_near_the_true_ones_and_are_the_formulas(kind):
    model, (X, _, true) = fitted(kind), draw(kind, seed=1)
    found = model.predict_proba(X)
    assert np.abs(found - true).mean() < 0.05
    assert found.sum(axis=1) == pytest.approx(1)
    printed = [Expression.parse(str(each)).evaluate(X) for each in model.expressions_]
    assert np.transpose(printed) == pytest.approx(found, rel=1e-12)
    assert (model.predict(X) == model.classes_[found.argmax(axis=1)]).all()
    assert model.feature_importances_[2] < 0.05


@every_kind
def test_the_average_is_near_the_truth_whatever_formula_is_chosen(kind):
    model, (X, _, true) = copy.deepcopy(fitted(kind)), draw(kind, seed=1)
    average = model.predict_proba_average(X)
    assert np.abs(average - true).mean() < 0.05
    assert average.sum(axis=1) == pytest.approx(1)
    model.choose(model.splits_[0].candidates_["size"].argmin(), split=0)
    assert np.abs(model.predict_proba(X) - true).mean() > 0.05
    assert np.array_equal(model.predict_proba_average(X), average)


def test_classes_that_nearly_separate_along_many_columns_are_not_timid():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3200, 10))
    y = rng.random(3200) < expit(2.5 * X.sum(axis=1))
    model = quick(generations=1).fit(X[:200], y[:200])
    for predict in (model.predict_proba, model.predict_proba_average):
        assert np.std(logit(predict(X[200:])[:, 1])) > 0.6 * 2.5 * 10**0.5
        assert log_loss(y[200:], predict(X[200:])) < 0.21


@every_kind
def test_a_probability_has_an_interval(kind):
    model, (X, _, true) = fitted(kind), draw(kind, seed=1)
    found, (lower, upper) = model.predict_proba(X), model.predict_interval(X, 0.95)
    if kind == "two":
        found, true = found[:, 1], true[:, 1]
        assert model.expression_ == model.expressions_[1]
    assert ((lower <= found) & (found <= upper) & (upper <= 1)).all()
    assert np.mean((lower <= true) & (true <= upper)) > 0.6
    assert np.mean(upper - lower) < 0.2


def test_the_intervals_of_ordered_classes_agree_with_statsmodels():
    X, y, _ = draw("ordered")
    grades = pd.Categorical(y, GRADES, ordered=True)
    model = quick(ordered=True, generations=1, guesses=["exp(k*b)"]).fit(X, grades)
    model.choose(model.candidates_["guess"].argmax())
    oracle = OrderedModel(grades.codes, X[["b"]].to_numpy(), distr="logit").fit(
        method="newton", disp=0
    )

    def log_odds(parameters):
        return logit(oracle.model.predict(parameters, X[["b"]].to_numpy()[:1])[0])

    slopes = approx_fprime(oracle.params, log_odds, centered=True)
    errors = np.sqrt(np.sum(slopes @ oracle.cov_params() * slopes, axis=1))
    expected = expit(log_odds(oracle.params) + 1.959964 * errors)[np.argsort(GRADES)]
    assert model.order_.tolist() == GRADES
    assert model.predict_interval(X[:1], 0.95)[1][0] == pytest.approx(expected, rel=1e-3)


@every_kind
def test_a_saved_classifier_is_whole(kind, tmp_path):
    model, X = copy.deepcopy(fitted(kind)), draw(kind, seed=1, rows=20)[0]
    model.choose(1, split=len(model.splits_) - 1)
    assert model.expressions_ != fitted(kind).expressions_
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert (loaded.expressions_, loaded.notes_) == (model.expressions_, model.notes_)
    assert (loaded.predict(X) == model.predict(X)).all()
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert np.array_equal(loaded.predict_proba_average(X), model.predict_proba_average(X))
    document = json.loads((tmp_path / "model.json").read_bytes())
    document["fitted"]["classes"].append("another")
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="not match its classes"):
        load(tmp_path / "model.json")


def test_like_classes_are_told_apart_last():
    y = np.arange(80) % 4
    X = np.take([0, 9, 1, 12], y)[:, None] + np.random.default_rng(0).normal(size=(80, 2))
    assert choose_dichotomies(Observations(X, y * 1.0, np.ones(80))) == [
        Dichotomy((0, 2), (1, 3)),
        Dichotomy((1,), (3,)),
        Dichotomy((0,), (2,)),
    ]


def test_a_split_is_finite_among_the_rows_of_other_classes():
    rng = np.random.default_rng(0)
    x = np.r_[np.exp(rng.uniform(-4, 2, 200)), rng.uniform(-30, -20, 30)]
    y = np.where(x < 0, 2, rng.random(230) < expit(2 * np.log(np.abs(x)) + 2))
    grid = np.linspace(x.min(), x.max(), 500)[:, None]
    assert np.isfinite(quick().fit(x[:, None], y).predict_proba(grid)).all()


def test_a_class_of_one_row_gets_a_note_and_another_fit_forgets_it():
    X, y, _ = draw("two", rows=40)
    model = quick(generations=1).fit(X, np.r_[["odd"], y[1:]])
    assert "very few rows: 'odd' (1)" in model.notes_[-1]
    assert (model.family_, model.predict_proba(X).shape) == ("multinomial", (40, 3))
    model.fit(X, y)
    assert (model.family_, model.splits_) == ("binomial", (model,))


@pytest.mark.parametrize(
    ("y", "parameters", "message"),
    [
        (["a"] * 40, {}, "only one class"),
        (np.arange(40), {}, "40 classes; the limit is 30"),
        (GRADES * 10, {"ordered": True}, "their order is unknown"),
        (GRADES * 10, {"ordered": GRADES[1:]}, "'mild', which the order .* leaves out"),
        (GRADES * 10, {"ordered": "mild"}, "ordered must be"),
        (GRADES * 10, {"guesses": ["k*a"]}, "guesses is for two classes"),
        (np.array(["a", 1] * 20, dtype=object), {}, "mixes numbers and text"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_target_that_cannot_be_fitted_is_named(y, parameters, message):
    with pytest.raises(ValueError, match=message):
        quick(**parameters).fit(draw("two", rows=40)[0], y)


def test_shuffled_classes_seldom_get_a_formula_though_each_split_is_a_chance():
    rng = np.random.default_rng(0)
    tables = ((rng.normal(size=(100, 3)), rng.integers(5, size=100)) for _ in range(8))
    assert sum(quick(generations=2).fit(X, y).found_ for X, y in tables) <= 1
