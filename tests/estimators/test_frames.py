"""Every library's frame gives what the same pandas frame gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

from fewterms import EnsembleSelector, Expression
from fewterms._estimators.checks.inputs import check_new_data, check_row_values, check_training_data

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

LIBRARIES = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "arrow-backed": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)

_random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": _random.integers(20, 80, 200),
        "dose": _random.normal(size=200),
        "site": _random.choice(["north", "south", "west"], 200),
        "grade": pd.Categorical(_random.choice(["3", "1", "2"], 200)),
        "smoker": _random.random(200) < 0.5,
        "price": [Decimal(int(cents)) / 100 for cents in _random.integers(100, 999, 200)],
    }
)
Y = _random.logistic(size=200) < 2 * X.dose + 4 * (X.site == "west") - 4 * (X.grade == "2")


def read(table, y=Y):
    return check_training_data(BaseEstimator(), table, y)


def select(table, y=Y):
    return EnsembleSelector(n_estimators=10, random_state=0).fit(table, y)


@pytest.fixture(scope="module")
def selector():
    fitted = select(X)
    assert fitted.get_feature_names_out().tolist() == ["dose", "site", "grade"]
    return fitted


@each_library
def test_text_categories_and_booleans_are_encoded_as_in_pandas(convert):
    data, expected = read(convert(X)), read(X)
    assert data.encoding == expected.encoding and "grade=2" in data.encoding.names
    assert_array_equal(data.X, expected.X)


def test_a_declared_order_of_categories_is_kept():
    grades = ["2", "3", "1"]
    polars = pl.DataFrame({"grade": list(X.grade)}, schema={"grade": pl.Enum(grades)})
    codes = pd.DataFrame({"grade": pd.Categorical(X.grade.astype(int), map(int, grades))})
    for table in (polars, LIBRARIES["arrow"](codes), LIBRARIES["arrow-backed"](codes)):
        assert read(table).encoding.names == ("grade=3", "grade=1")


@each_library
def test_a_formula_reads_columns_by_name(convert, selector):
    expected = selector.model_.predict(X)
    assert_array_equal(selector.model_.predict(convert(X[X.columns[::-1]])), expected)
    assert_array_equal(selector.model_.predict(convert(X[["site", "grade", "dose"]])), expected)
    with pytest.raises(ValueError, match="needs the column 'dose'"):
        selector.model_.predict(convert(X.rename(columns={"dose": "dosis"})))
    assert Expression.parse("2").evaluate(convert(X)).tolist() == [2] * len(X)


@each_library
def test_an_estimator_refuses_reordered_columns(convert):
    estimator = BaseEstimator()
    estimator.fit = None  # scikit-learn knows an estimator by it.
    data = check_training_data(estimator, convert(X), Y)
    assert_array_equal(check_new_data(estimator, convert(X), data.encoding), data.X)
    with pytest.raises(ValueError, match="same order"):
        check_new_data(estimator, convert(X[X.columns[::-1]]), data.encoding)


@each_library
@pytest.mark.parametrize("name", X.columns)
def test_a_null_is_a_blank(convert, name):
    table = X.astype({"smoker": "boolean", "age": "Int64"})
    table.loc[7, name] = None
    data = read(convert(table))
    rows, inputs = np.nonzero(np.isnan(data.X))
    assert set(rows) == {7} and set(X.columns[data.encoding.sources[inputs]]) == {name}


@each_library
def test_dates_are_the_days_since_the_first(convert):
    data = read(convert(X.assign(day=pd.date_range("2020-01-01", periods=len(X)))))
    assert data.X[:, -1].tolist() == list(range(len(X)))


@each_library
def test_transform(convert, selector):
    table, kept = convert(X), ["dose", "site", "grade"]
    own = select(table)
    assert str(own.model_.expression) == str(selector.model_.expression)
    assert own.transform(table).tolist() == X[kept].to_numpy().tolist()
    pandas = own.set_output(transform="pandas").transform(table)
    assert pandas.to_dict("list") == X[kept].to_dict("list") and pandas.dose.dtype.kind == "f"
    polars = own.set_output(transform="polars").transform(table)
    assert polars.to_dict(as_series=False) == X[kept].to_dict("list")
    assert polars.schema["dose"] == pl.Float64


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_target_from_another_library():
    for y in (pl.Series(Y), pa.array(Y), pl.DataFrame({"y": Y}), Y.astype("bool[pyarrow]")):
        assert_array_equal(read(X, y).y, Y)


def test_a_masked_value_is_a_blank():
    masked = np.ma.masked_equal([[1, 2], [3, -999], [5, 6]], -999)
    formula = Expression.parse("pdiv(a, b)")
    assert_array_equal(formula.evaluate(masked), [0.5, np.nan, 5 / 6])
    assert_array_equal(formula.evaluate({"a": 3, "b": masked[:, 1]}), [1.5, np.nan, 0.5])
    assert_array_equal(read(masked, [1, 2, 3]).X, [[1, 2], [3, np.nan], [5, 6]])
    with pytest.raises(ValueError, match=r"y contains a missing value .* row 1"):
        read(masked[:, :1], masked[:, 1])
    with pytest.raises(ValueError, match=r"sigma contains a missing value .* row 1"):
        check_row_values(masked[:, 1], 3, "sigma")
    assert read(masked[:, :1], masked[:, 0]).X.tolist() == [[1], [3], [5]]
