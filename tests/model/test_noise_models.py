import numpy as np
import pytest
from scipy import optimize, stats

from fewterms import Expression
from fewterms._model.form import Form
from fewterms._model.inference import fit
from fewterms._model.likelihoods import Lognormal, Student
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from tests.selection.tables import oracle

LINE = Form(Expression.parse("a + b*x", ["x"])._tree)


def test_the_lognormal_is_least_squares_on_logarithms():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (40, 1))
    y = np.exp(rng.normal(1 + X[:, 0], 0.3))
    data = Observations(X, y, np.ones(40))
    model, expected = fit(LINE, data, Lognormal()), oracle("gaussian", X, np.log(y))
    assert model.form.parameters == pytest.approx(expected.params)
    assert model.standard_errors == pytest.approx(expected.bse)
    eta = model.predictor(X)[0]
    loss = Lognormal().fitted_to(eta, data).loss(eta, data)
    assert loss == pytest.approx(np.log(y).sum() - expected.llf)


@pytest.mark.parametrize("freedom", [1, 4])
def test_students_t_has_scipys_most_likely_constants(freedom):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 3, 2000)
    y = 1 + 2 * x + 0.5 * rng.standard_t(freedom, 2000)
    data = Observations(x[:, None], y, np.ones(2000))
    model = fit(LINE, data, Student())
    best = optimize.minimize(
        lambda c: -stats.t.logpdf(y, freedom, c[0] + c[1] * x, np.exp(c[2])).sum(), [1, 2, 0]
    )
    assert model.likelihood.tail_freedom == freedom
    assert model.form.parameters == pytest.approx(best.x[:2], abs=1e-4)
    assert model.likelihood.loss(model.predict(data.X), data) == pytest.approx(best.fun, abs=0.01)
    slope_error = 0.5 * np.sqrt((freedom + 3) / (freedom + 1) / 2000) / x.std()
    assert model.standard_errors[1] == pytest.approx(slope_error, rel=0.06)


@pytest.mark.parametrize(("rows", "heaviest"), [(7, 1), (8, 1), (10, 1), (12, 3)])
def test_students_t_cannot_pass_through_a_few_rows_and_call_the_rest_wild(rows, heaviest):
    x = np.linspace(0, 3, rows)
    cubic = Form(Expression.parse("a*x**3 + b*x**2 + c*x + d", ["x"])._tree)
    scales, has_wild = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        weights = rng.integers(1, heaviest + 1, rows) * 1.0
        data = Observations(x[:, None], x + rng.normal(size=rows), weights)
        model = fit(cubic, data, Student(), tracing=Tracing.NEVER)
        scales.append(model.likelihood.scale)
        has_wild.append(model.likelihood.outliers(model.predict(data.X), data).any())
    assert min(scales) > 0.05
    assert np.mean(has_wild) <= 0.1
