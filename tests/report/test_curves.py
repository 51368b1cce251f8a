import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from fewterms import FormulaRegressor, plots
from fewterms._report.axes import scale_along


def drawn(plot, formula, X, y, *arguments):
    model = FormulaRegressor(formula, random_state=0).fit(X, y)
    return plot(model, X, y, *arguments, ax=Figure().add_subplot())


@pytest.mark.parametrize(("formula", "named"), [("a[g]*x", "g = 2"), ("a*x*g", "g = 2")])
def test_each_group_or_level_gets_its_own_curve(formula, named):
    X = pd.DataFrame({"x": np.tile(np.arange(1.0, 7), 3), "g": np.repeat([1, 2, 3], 6)})
    ax = drawn(plots.plot_fit, formula, X, X["x"] * X["g"])
    curves = {line.get_label(): line for line in ax.lines if line.get_linestyle() == "-"}
    assert len(curves) == 3
    np.testing.assert_allclose(curves[named].get_ydata(), 2 * curves[named].get_xdata())


def test_a_dilution_series_keeps_its_zero_control_on_a_log_axis():
    X = pd.DataFrame({"x": [0, *np.geomspace(1e-9, 1e-5, 9)]})
    ax = drawn(plots.plot_fit, "michaelis_menten", X, X["x"] / (X["x"] + 1e-7))
    places = ax.transScale.transform(np.c_[X["x"], X["x"]])[:, 0]
    np.testing.assert_allclose(np.diff(places)[1:], np.diff(places)[1])
    assert ax.get_xlim()[0] < 0 == ax.get_xticks()[0]
    assert ax.get_xticklabels()[1].get_text() == "10⁻⁹"


def test_partial_residuals_show_what_the_formula_lacks():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": np.linspace(-1, 1, 61), "v": rng.uniform(0, 50, 61)})
    ax = drawn(plots.plot_effect, "a + b*u + c*v", X, X["u"] ** 2 + X["v"], "u")
    curve, dots = ax.lines[:2]
    assert np.ptp(curve.get_ydata()) < 0.1
    np.testing.assert_allclose(dots.get_ydata(), X["u"] ** 2 + X["v"].median(), atol=0.15)


@pytest.mark.parametrize(
    ("values", "scale"),
    [([1, 2, 5, 10, 20], "log"), ([1, 4, 8, 16, 32], "log"), ([0.5, 1, 2, 4, 6, 10], "linear")],
)
def test_dilutions_get_a_log_axis_and_sampling_times_do_not(values, scale):
    ax = Figure().add_subplot()
    scale_along(ax, np.array(values, dtype=float))
    assert ax.get_xscale() == scale
