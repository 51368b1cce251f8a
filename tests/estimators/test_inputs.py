import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from fewterms._estimators.checks.inputs import check_new_data, check_training_data, draw_seed


class LeastSquares(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        X, y, weights, self.encoding_ = check_training_data(self, X, y, sample_weight)
        X, root = np.nan_to_num(X), np.sqrt(weights)
        self.coef_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))] * root[:, None], y * root)[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        X = check_new_data(self, X, self.encoding_, has_blanks=True)
        return np.nan_to_num(X) @ self.coef_[:-1] + self.coef_[-1]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "dose": [1.0, 2.0, 3.0, 4.0],
            "site": ["A", "B", "C", "B"],
            "smoker": [True, False, True, True],
            "grade": pd.Categorical([3, 1, 3, 1], categories=[3, 2, 1]),
        }
    )


def fitted(frame):
    model = LeastSquares()
    return model, check_training_data(model, frame, np.arange(len(frame)))


def test_an_estimator_built_on_the_checks_passes_scikit_learns():
    check_estimator(LeastSquares(), on_skip=None)


def test_text_booleans_and_categories_become_indicators(frame):
    _, data = fitted(frame)
    assert data.encoding.names == ("dose", "site=A", "site=C", "smoker=True", "grade=1")
    assert data.encoding.sources.tolist() == [0, 1, 1, 2, 3]
    assert data.X.tolist() == [[1, 1, 0, 1, 0], [2, 0, 0, 0, 1], [3, 0, 1, 1, 0], [4, 0, 0, 1, 1]]


def test_the_same_levels_in_another_type_are_recognised(frame):
    model, data = fitted(frame)
    retyped = frame.astype({"smoker": int, "grade": float, "site": "category"})
    assert np.array_equal(check_new_data(model, retyped, data.encoding), data.X)


def test_an_unseen_level_is_named_and_read_as_the_reference(frame):
    model, data = fitted(frame)
    with pytest.warns(UserWarning, match="'site'.*'Z'.*reference level, 'B'"):
        matrix = check_new_data(model, frame.assign(site="Z"), data.encoding)
    assert not matrix[:, 1:3].any()


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("dose", [np.nan] * 4, "'dose' is all blank"),
        ("dose", [1, np.inf, 3, 4], "'dose'.*infinity.*row 1"),
        ("dose", [1, "<0.01", 3, 4], "'dose' holds mixed"),
        ("dose", pd.period_range("2020-01-01", periods=4), "'dose' holds period"),
        ("site=A", [1, 2, 3, 4], "More than one column is named 'site=A'"),
    ],
)
def test_a_bad_column_is_named(frame, column, values, message):
    with pytest.raises(ValueError, match=message):
        fitted(frame.assign(**{column: values}))


def test_an_identifier_is_refused():
    with pytest.raises(ValueError, match=r"'id'.*identifier"):
        fitted(pd.DataFrame({"id": [f"p{i}" for i in range(30)]}))


def test_only_used_columns_have_to_be_complete(frame):
    model, data = fitted(frame)
    blank = frame.assign(dose=np.nan)
    assert check_new_data(model, blank, data.encoding, ["site=C"])[:, 2].tolist() == [0, 0, 1, 0]
    with pytest.raises(ValueError, match="'dose'"):
        check_new_data(model, blank, data.encoding, ["dose"])


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1]])
def test_reordered_columns_are_refused(labels):
    frame = pd.DataFrame(np.arange(8.0).reshape(4, 2), columns=labels)
    model, data = fitted(frame)
    with pytest.raises(ValueError, match="same order"):
        check_new_data(model, frame[labels[::-1]], data.encoding)


def test_a_table_past_the_limits_is_refused_before_it_is_copied():
    with pytest.raises(ValueError, match="the limit is"):
        fitted(np.broadcast_to(np.float32(0), (1_000_000, 50_000)))


def test_a_seed_is_repeatable():
    assert draw_seed(3) == draw_seed(np.random.RandomState(3)) != draw_seed(4)
