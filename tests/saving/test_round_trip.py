import dataclasses
import json
import pickle
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fewterms
from fewterms import EnsembleSelector, Expression, load, save
from fewterms._columns.encoding import Column
from fewterms._export import FORMATS
from fewterms._saving import load_with_notes, save_with_notes
from tests.export.formulas import HOSTILE_NAMES
from tests.saving.models import ESTIMATORS, answers, fitted, training_table

SELECTORS = [name for name in ESTIMATORS if name.endswith("Selector")]


def state(thing):
    """What an object holds, apart from its cached properties."""
    return {
        name: value
        for name, value in vars(thing).items()
        if not isinstance(getattr(type(thing), name, None), cached_property)
    }


def assert_same(loaded, original, place="model"):
    """Equal all the way down, private attributes included."""
    if isinstance(original, Column) and loaded.levels[:1] == ("#0",):  # No formula reads them.
        assert (loaded.name, len(loaded.levels)) == (original.name, len(original.levels)), place
    elif isinstance(original, BaseEstimator) or dataclasses.is_dataclass(original):
        assert type(loaded) is type(original), place
        assert_same(state(loaded), state(original), place)
    elif isinstance(original, Expression):
        for format in FORMATS:
            assert loaded.export(format) == original.export(format), place
        assert (loaded.constants, loaded.columns) == (original.constants, original.columns), place
    elif isinstance(original, pd.DataFrame):
        empty = original.empty
        pd.testing.assert_frame_equal(
            loaded, original, check_exact=True, check_dtype=not empty, check_index_type=not empty
        )
        assert_same(loaded.to_dict("list"), original.to_dict("list"), place)
    elif isinstance(original, dict):
        assert loaded.keys() == original.keys(), f"{place}: is all of it in _saving/schemas.py?"
        for key in original:
            assert_same(loaded[key], original[key], f"{place}.{key}")
    elif isinstance(original, list | tuple):
        assert type(loaded) is type(original), place
        assert_same(dict(enumerate(loaded)), dict(enumerate(original)), place)
    else:
        np.testing.assert_array_equal(loaded, original, err_msg=place, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def reloaded(path):
    def reload(model):
        save(model, path)
        return load(path)

    return reload


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_attribute_comes_back(name, reloaded, path):
    model, X = fitted(name), training_table()[0]
    loaded = reloaded(model)
    assert_same(loaded, model)
    assert answers(pickle.loads(pickle.dumps(loaded)), X) == answers(model, X)
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


def test_a_choice_is_kept_and_can_be_changed(reloaded):
    model = pickle.loads(pickle.dumps(fitted("SymbolicRegressor")))
    loaded = reloaded(model.choose(2))
    for row in model.candidates_.index:
        assert_same(loaded, model)
        loaded.choose(row), model.choose(row)


def test_an_attribute_that_is_not_saved_is_noticed(reloaded):
    model = pickle.loads(pickle.dumps(fitted("PST2ESelector")))
    model.novelty_ = 1.0
    with pytest.raises(AssertionError, match="schemas"):
        assert_same(reloaded(model), model)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_of_nothing_from_an_unnamed_array(name, reloaded):
    model = clone(fitted(name))
    if name == "FormulaRegressor":
        model.set_params(formula="a + 0*x0")
    naming_columns = model.get_params().keys() & {"always_include", "groups", "guesses"}
    model.set_params(**dict.fromkeys(naming_columns)).fit(np.ones((12, 2)), np.full(12, 7.0))
    assert_same(reloaded(model), model)


@pytest.mark.parametrize("labels", [(False, True), (2, 7), (0.5, 1.5), ("<b>", "\ud800")])
def test_any_names_and_classes(labels, reloaded):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(60, len(HOSTILE_NAMES))), columns=HOSTILE_NAMES)
    y = np.array(labels)[(X["=1+1"] > 0).astype(int)]
    model = EnsembleSelector(n_estimators=2, random_state=0).fit(X, y)
    assert_same(reloaded(model), model)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.array([[0, 1], [2, 3]]), [[0, 1], [2, 3]]),
        (pd.Series(["a", pd.NA, np.nan], dtype=object), ["a", None, np.nan]),
        ({1: range(2), ("a", 2): ("b",)}, {1: [0, 1], ("a", 2): ("b",)}),
        ([np.float32(0.5), np.True_, Decimal("2.5"), -np.inf], [0.5, True, 2.5, -np.inf]),
        (np.random.default_rng(0), None),
        ([Expression.parse("a*x + a", ["w", "x"])], ["a*x + a"]),
    ],
)
def test_parameters(given, expected, reloaded):
    model = pickle.loads(pickle.dumps(fitted("PST2ESelector"))).set_params(groups=given)
    assert_same(reloaded(model).groups, expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_model_checks_its_columns(name, reloaded):
    model, X = reloaded(fitted(name)), training_table()[0]
    with pytest.raises(ValueError, match="same order"):
        getattr(model, "transform" if name in SELECTORS else "predict")(X.iloc[:, ::-1])


def test_the_file_is_strict_ascii_json_with_its_notes(path):
    save_with_notes(fitted("GPSRMRegressor"), path, {"target": "Δp"})
    document = json.loads(path.read_text("ascii"), parse_constant=pytest.fail)
    assert document["written_by"] == fewterms.__version__
    assert load_with_notes(path)[1] == {"target": "Δp"}


def test_a_tilde_is_the_home_folder(path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(path.parent))
    save(fitted("PST2ESelector"), "~/model.json")
    assert_same(load("~/model.json"), load(path))


def test_what_cannot_be_saved_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save(EnsembleSelector(), path)
    with pytest.raises(TypeError, match="not Pipeline"):
        save(make_pipeline(fitted("PST2ESelector")), path)
    model = pickle.loads(pickle.dumps(fitted("PST2ESelector")))
    with pytest.raises(TypeError, match="type function"):
        save(model.set_params(groups=lambda: 0), path)
    model.set_params(groups=None).support_ = np.ones(2, dtype=bool)
    with pytest.raises(ValueError, match="would not load: fitted/support has 2 entries"):
        save(model, path)
    assert path.read_text() == "old"
