"""The likelihoods of counts, times, grades and censored values, against statsmodels and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess

from fewterms import Expression
from fewterms._model.fitting import Linear, minimise
from fewterms._model.form import Form
from fewterms._model.inference import fit
from fewterms._model.likelihoods import LIKELIHOODS, Cox, NegativeBinomial, Ordinal, Poisson
from fewterms._model.observations import Observations

ROWS = 150
X = np.random.default_rng(0).normal(1, 1, (ROWS, 2))
ETA = X @ [0.8, -0.5]
REPEATS = 1 + np.arange(ROWS) % 3
WEIGHTS = REPEATS * 1.0


def repeated(values):
    return np.repeat(values, REPEATS, axis=0)


def form(text="a*x + b*z + c"):
    return Form(Expression.parse(text, ["x", "z"])._tree)


def survival():
    rng = np.random.default_rng(1)
    times, ends = np.ceil(6 * rng.exponential(np.exp(-ETA))), rng.integers(0, 15, ROWS)
    return Observations(X, np.minimum(times, ends), WEIGHTS, censored=(times > ends) * 1)


def grades():
    latent = ETA + np.random.default_rng(2).logistic(size=ROWS)
    return Observations(X, np.digitize(latent, [-1, 0.3, 2]) * 1.0, WEIGHTS)


def counts():
    rng = np.random.default_rng(3)
    exposure = rng.uniform(0.2, 9, ROWS)
    y = rng.poisson(exposure * np.exp(ETA) * rng.gamma(2, 0.5, ROWS))
    return Observations(X, y * 1.0, WEIGHTS, exposure=exposure)


def loss_of(model, data):
    eta = model.predictor(data.X)[0]
    likelihood = model.likelihood.fitted_to(eta, data)
    assert data.weights @ likelihood.losses(eta, data) == pytest.approx(likelihood.loss(eta, data))
    return likelihood.loss(eta, data)


def test_cox_with_ties_agrees_with_statsmodels():
    data = survival()
    model = fit(form(), data, Cox())
    oracle = sm.PHReg(repeated(data.y), repeated(X), repeated(1 - data.censored), ties="efron")
    expected = oracle.fit()
    assert model.form.parameters[:2] == pytest.approx(expected.params, rel=1e-5)
    assert model.standard_errors[:2] == pytest.approx(expected.bse, rel=1e-5)
    assert -loss_of(model, data) == pytest.approx(expected.llf)


def test_the_baseline_of_a_constant_is_the_nelson_aalen_estimate():
    data = Observations(X[:5], np.arange(1.0, 6), np.ones(5), censored=np.array([0, 1, 0, 0, 1]))
    likelihood = fit(form("c"), data, Cox()).likelihood
    at_risk = np.array([5, 3, 2])
    hazards = np.cumsum(1 / at_risk)
    assert likelihood.times == (1, 3, 4)
    assert np.exp(likelihood.baseline) == pytest.approx(hazards)
    assert likelihood.baseline_variances == pytest.approx(np.cumsum(1 / at_risk**2) / hazards**2)


def test_ordered_classes_agree_with_statsmodels():
    data = grades()
    model = fit(form(), data, Ordinal())
    oracle = OrderedModel(repeated(data.y), repeated(X), distr="logit")
    expected = oracle.fit(method="newton", disp=0)
    assert model.form.parameters[:2] == pytest.approx(expected.params[:2], rel=1e-5)
    assert model.standard_errors[:2] == pytest.approx(expected.bse[:2], rel=1e-4)
    assert -loss_of(model, data) == pytest.approx(expected.llf)
    eta, directions = model.linear(X)
    assert model.likelihood.probabilities(eta) == pytest.approx(expected.predict(X), abs=1e-6)
    contrasts = np.c_[X, -np.ones(ROWS)]
    variances = np.sum(contrasts @ expected.cov_params()[:3, :3] * contrasts, axis=1)
    errors = model.likelihood.step_errors(directions, [0])[:, 0]
    assert errors == pytest.approx(np.sqrt(variances), rel=1e-4)


@pytest.mark.parametrize("missing", [0, 1, 3])
def test_a_subsample_may_lack_a_class(missing):
    data = grades().take(grades().y != missing)
    closed_up = replace(data, y=data.y - (data.y > missing))
    lacking, whole = (fit(form(), each, Ordinal()) for each in (data, closed_up))
    assert lacking.form.parameters == pytest.approx(whole.form.parameters, rel=1e-3)


@pytest.mark.parametrize(("likelihood", "data"), [(Cox(), survival()), (Ordinal(), grades())])
@pytest.mark.parametrize("text", ["a*x + b*z", "c - a*x + b*z", "a*(x + c) + b*z"])
def test_a_ratio_is_one_at_the_reference_however_it_is_written(likelihood, data, text):
    plain, model = fit(form(), data, likelihood), fit(form(text), data, likelihood)
    assert model.covariance_root.shape == (3, 2)
    assert np.ravel(model.predictor(data.median_row[None])) == pytest.approx([0, 0], abs=1e-12)
    assert np.array(model.predictor(X)) == pytest.approx(np.array(plain.predictor(X)), abs=1e-5)


@pytest.mark.parametrize("text", ["a*x + c", "c + a*x", "c - a*x"])
def test_a_ratio_has_no_constant_if_the_reference_needs_none(text):
    data = replace(survival(), X=(X > 1.5) * 1.0)
    model = fit(form(text), data, Cox())
    assert len(model.form.parameters) == len(model.standard_errors) == 1
    assert model.predict(data.X) == pytest.approx(fit(form("a*x"), data, Cox()).predict(data.X))


def test_a_constant_inside_a_logarithm_is_seen_to_be_an_intercept():
    data = replace(survival(), X=np.exp(X))
    assert fit(form("a*log(b*x)"), data, Cox()).covariance_root.shape[1] == 1


@pytest.mark.parametrize("likelihood", [Poisson(), NegativeBinomial()])
def test_counts_with_an_exposure_agree_with_statsmodels(likelihood):
    data = replace(counts(), is_classical=True)
    model = fit(form(), data, likelihood)
    y, columns, exposure = map(repeated, (data.y, np.c_[X, np.ones(ROWS)], data.exposure))
    family = sm.families.Poisson()
    if likelihood != Poisson():
        joint = sm.NegativeBinomial(y, columns, exposure=exposure).fit(disp=0, gtol=1e-7)
        assert model.likelihood.dispersion == pytest.approx(joint.params[-1], rel=1e-4)
        family = sm.families.NegativeBinomial(alpha=joint.params[-1])
    scale = "X2" if likelihood == Poisson() else None  # These counts are overdispersed.
    expected = sm.GLM(y, columns, family, exposure=exposure).fit(scale=scale)
    assert model.form.parameters == pytest.approx(expected.params, abs=1e-5)
    assert model.standard_errors == pytest.approx(expected.bse, rel=1e-4)
    eta = model.predictor(X)[0]
    assert -likelihood.fitted_to(eta, data).loss(eta, data) == pytest.approx(expected.llf_scaled(1))
    assert likelihood.constant(data) == pytest.approx(
        fit(form("c"), data, likelihood).form.parameters[0], abs=1e-5
    )


def test_the_negative_binomial_is_poisson_for_counts_that_scatter_no_more():
    data = Observations(X, np.rint(20 * np.exp(ETA)), WEIGHTS)
    losses = [loss_of(fit(form(), data, each), data) for each in (Poisson(), NegativeBinomial())]
    assert losses[1] == pytest.approx(losses[0], abs=1e-2)


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "student"])
@pytest.mark.parametrize("limits", [(-0.3, 2.0), (1.2, 9.0)])
def test_censored_rows_agree_with_a_plain_likelihood(family, limits):
    rng = np.random.default_rng(4)
    bars = rng.uniform(0.5, 1, ROWS)
    true = ETA + 0.6 * bars * rng.standard_t(4 if family == "student" else 1000, ROWS)
    y, sides = true.clip(*limits), np.sign(true - true.clip(*limits)).astype(int)
    data = Observations(X, y, WEIGHTS, sigma=bars, censored=sides)
    if family == "lognormal":
        data = replace(data, y=np.exp(y), sigma=bars * np.exp(y))
    columns = np.c_[np.ones(ROWS), X]
    found = minimise(Linear(columns), np.zeros(3), data, LIKELIHOODS[family]())
    noise = stats.t(found.likelihood.tail_freedom) if family == "student" else stats.norm()

    def loss(parameters):
        scales = np.exp(parameters[3]) * bars
        z = (y - columns @ parameters[:3]) / scales
        density = noise.logpdf(z) - np.log(scales) - y * (family == "lognormal")
        return -WEIGHTS @ np.where(sides, noise.logsf(sides * z), density)

    expected = optimize.minimize(loss, np.r_[found.parameters + 0.1, -0.5])
    errors = np.sqrt(np.linalg.inv(approx_hess(expected.x, loss)).diagonal()[:3])
    assert found.parameters == pytest.approx(expected.x[:3], abs=1e-4)
    assert found.loss == pytest.approx(expected.fun)
    assert np.linalg.norm(found.covariance_root(data), axis=1) == pytest.approx(errors, rel=1e-3)
    assert not found.likelihood.is_least_squares(data)
