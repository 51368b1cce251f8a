import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError

from fewterms import EnsembleSelector, SymbolicRegressor, plots
from tests.saving.models import fitted, target_for, training_table

X, Y = training_table()


@pytest.fixture
def ax():
    return Figure().add_subplot()


def drawn(ax):
    """The points of the data."""
    return np.vstack([each.lines[0].get_xydata() for each in ax.containers]).astype(float).T


def test_several_columns_give_observed_against_predicted(ax):
    model = fitted("FormulaRegressor")
    assert plots.plot_fit(model, X, Y, ax=ax) is ax
    np.testing.assert_array_equal(drawn(ax), [model.predict(X), Y])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("predicted", "yield")


@pytest.mark.parametrize("as_given", [pd.DataFrame, np.array, np.ndarray.tolist])
def test_one_column_gives_a_curve(as_given, ax):
    table = np.column_stack([np.arange(20) % 3, np.arange(20)])
    y = 2 * table[:, 1] + 0.01 * np.cos(np.arange(20) ** 2)
    model = EnsembleSelector(n_estimators=2, max_features=1).fit(as_given(table), y)
    x, curve = plots.plot_fit(model, as_given(table), y, ax=ax).lines[0].get_data()
    assert (x[0], x[-1], ax.get_xlabel()) == (0, 19, "x1")
    np.testing.assert_allclose(curve, 2 * x, atol=0.02)


def test_a_curve_has_its_band_and_the_guess_beside_it(ax):
    table = X[["lambda"]].set_axis(["$x_1$"], axis=1)
    y = 3 / X["lambda"] + 0.02 * np.cos(np.arange(40) ** 2)
    model = SymbolicRegressor(
        population_size=100, generations=4, guesses="a*`$x_1$`", random_state=0
    )
    plots.plot_fit(model.fit(table, y), table, y, level=0.5, ax=ax)
    x, guess = ax.lines[-1].get_data()
    np.testing.assert_allclose(guess, model.guess_constants_["a*`$x_1$`"]["value"]["a"] * x)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    ends = model.predict_interval(pd.DataFrame({"$x_1$": x}), level=0.5)
    assert set(band) == set(np.ravel(ends))
    assert not any(text.get_parse_math() for text in (ax.xaxis.label, *ax.get_legend().texts))


def test_residuals_are_in_error_bars(ax):
    model = fitted("GPSRMRegressor")
    plots.plot_residuals(model, X, Y, sigma=0.5, ax=ax)
    np.testing.assert_allclose(np.sort(drawn(ax)[1]), np.sort(2 * (Y - model.predict(X))))


def test_two_classes_give_a_calibration_plot(ax):
    model, y = fitted("EnsembleSelector"), target_for("EnsembleSelector")
    _, rows, pools = plots.plot_fit(model, X, y, ax=ax).lines
    np.testing.assert_array_equal(rows.get_ydata(), y == "low")
    np.testing.assert_allclose(*pools.get_data(), atol=0.2)
    with pytest.raises(ValueError, match=r"the classes are \('high', 'low'\)"):
        plots.plot_fit(model, X, Y, ax=ax)


def test_tradeoff_has_the_least_error_of_each_size(ax):
    model = fitted("GPSRMRegressor")
    lines = {line.get_label(): line for line in plots.plot_tradeoff(model, ax=ax).lines}
    assert lines["training error"].get_ydata().min() == model.history_["error"].min()
    assert lines["chosen"].get_xdata()[0] == model.expression_.size


def test_importances_are_ranked(ax):
    model = fitted("PST2ESelector")
    plots.plot_importances(model, top=4, ax=ax)
    bars = sorted((bar.get_y(), bar.get_width()) for bar in ax.patches)
    assert [width for _, width in bars] == sorted(model.feature_importances_)[:0:-1]
    assert ax.get_xlabel() == "importance (first 4 of 5 columns)"


def test_coefficients_are_odds_ratios(ax):
    model = fitted("EnsembleSelector")
    dots = plots.plot_coefficients(model, ax=ax).lines[-1]
    np.testing.assert_array_equal(dots.get_xdata(), model.model_.coefficients["odds_ratio"][1:])


@pytest.mark.parametrize(
    ("family", "scale"), [("gaussian", "the target"), ("lognormal", "log(the target)")]
)
def test_coefficients_without_a_ratio_name_their_scale(family, scale, ax):
    model = EnsembleSelector(family=family, n_estimators=2, always_include=["lambda"]).fit(X, Y)
    plots.plot_coefficients(model, ax=ax)
    assert ax.get_xlabel() == f"change in {scale} over the column's range"


def test_many_rows_are_sampled_openly(ax):
    rows = np.arange(4000) % 40
    plots.plot_residuals(fitted("GPSRMRegressor"), X.iloc[rows], Y[rows], ax=ax)
    assert (len(drawn(ax)[0]), ax.get_title("right")) == (1500, "1,500 of 4,000 rows")


def test_without_axes_a_figure_is_made():
    matplotlib.use("agg")
    figure = plots.plot_importances(fitted("PST2ESelector")).figure
    assert matplotlib.pyplot.fignum_exists(figure.number)
    matplotlib.pyplot.close(figure)


def test_the_wrong_model_is_named(ax):
    with pytest.raises(TypeError, match="needs a regressor, not a PST2ESelector"):
        plots.plot_tradeoff(fitted("PST2ESelector"), ax=ax)
    with pytest.raises(TypeError, match="needs a fewterms estimator, not a DummyRegressor"):
        plots.plot_fit(DummyRegressor().fit(X, Y), X, Y, ax=ax)
    with pytest.raises(NotFittedError):
        plots.plot_fit(EnsembleSelector(), X, Y, ax=ax)
    with pytest.raises(ValueError, match="top must be"):
        plots.plot_importances(fitted("PST2ESelector"), top=-1, ax=ax)
