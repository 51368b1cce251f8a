import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit, softmax
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from fewterms._model.evaluation import concordance, kaplan_meier
from fewterms._model.held_out import HeldOut, score
from fewterms._model.likelihoods import Binomial, Cox, Poisson
from fewterms._validation.procedure import Sample

ROWS = 200
ETA = np.random.default_rng(0).normal(size=ROWS)
ONE_FOLD = np.zeros(ROWS, int)


def scored(y, predictions, likelihood, **extras):
    sample = Sample(pd.DataFrame({"x": ETA}), y * 1.0, **extras)
    flat = predictions.mean(axis=0) * np.ones_like(predictions)
    return score(
        sample.scored,
        [HeldOut(np.arange(ROWS), predictions, flat, flat)],
        likelihood,
        sample.classes,
    )


def times():
    rng = np.random.default_rng(1)
    return np.ceil(5 * rng.exponential(np.exp(-ETA))), (rng.random(ROWS) < 0.3) * 1


def test_the_figures_of_two_classes_agree_with_scikit_learn_and_statsmodels():
    y, risks = np.random.default_rng(1).random(ROWS) < expit(ETA), expit(2 * ETA.round(1))
    result = scored(y, risks, Binomial())
    assert result.log_loss == pytest.approx(log_loss(y, risks))
    assert result.brier_score == pytest.approx(brier_score_loss(y, risks)) == result.error
    assert (result.auc, result.linear_auc) == pytest.approx((roc_auc_score(y, risks), 0.5))
    oracle = sm.Logit(y, sm.add_constant(2 * ETA.round(1))).fit(disp=0)
    assert result.calibration_slope == pytest.approx(oracle.params[1], rel=1e-5)


def test_the_error_of_an_auc_is_delongs():
    y = np.random.default_rng(1).random(ROWS) < expit(ETA)
    wins = ETA[y][:, None] > ETA[~y]
    variance = wins.mean(axis=1).var(ddof=1) / y.sum() + wins.mean(axis=0).var(ddof=1) / (~y).sum()
    found = concordance(y * 1.0, ETA, ONE_FOLD)
    assert found.standard_error == pytest.approx(np.sqrt(variance))
    assert found.upper - found.lower == pytest.approx(3.92 * np.sqrt(variance), rel=0.02)
    doubled = concordance(
        *(np.tile(v, 2) for v in (y * 1.0, ETA, ONE_FOLD)), None, np.arange(400) % 200
    )
    assert doubled == pytest.approx(found)


def test_constants_score_a_half_and_a_perfect_order_still_has_doubt():
    y, folds = np.arange(ROWS) % 2.0, np.arange(ROWS) % 5
    assert concordance(y, folds / 10, folds).value == 0.5
    assert concordance(y[:10], y[:10], ONE_FOLD[:10]).lower == pytest.approx(0.025 ** (1 / 5))


def test_the_figures_of_several_classes_agree_with_scikit_learn():
    chances = softmax(np.outer(ETA, [-1, 0, 2]), axis=1)
    y = (chances.cumsum(axis=1) < np.random.default_rng(1).random((ROWS, 1))).sum(axis=1)
    result = scored(y, chances, Binomial(), classes=("a", "b", "c"))
    assert (result.metric, result.error) == ("log-loss", pytest.approx(log_loss(y, chances)))
    assert result.brier_score == pytest.approx(brier_score_loss(y, chances))
    assert result.auc == pytest.approx(roc_auc_score(y, chances, multi_class="ovr"), abs=0.04)
    stacked = np.c_[logit(chances).ravel(), np.tile(np.eye(3), (ROWS, 1))]
    oracle = sm.Logit(np.eye(3)[y].ravel(), stacked).fit(disp=0)
    assert result.calibration_slope == pytest.approx(oracle.params[0], rel=1e-5)


def test_the_figures_of_survival_agree_with_a_plain_loop_and_statsmodels():
    y, censored = times()
    pairs = [
        ETA[i] > ETA[j]
        for i in np.flatnonzero(censored == 0)
        for j in range(ROWS)
        if y[i] < y[j] or (y[i] == y[j] and censored[j])
    ]
    result = scored(y, np.exp(ETA), Cox(), censored=censored)
    assert (result.concordance, 1 - result.error) == pytest.approx([np.mean(pairs)] * 2)
    oracle = sm.PHReg(y, ETA[:, None], 1 - censored, ties="efron").fit()
    assert result.calibration_slope == pytest.approx(oracle.params[0], rel=1e-5)


def test_the_kaplan_meier_curve_agrees_with_statsmodels():
    y, censored = times()
    oracle, (_, survival, variances) = sm.SurvfuncRight(y, 1 - censored), kaplan_meier(y, censored)
    assert survival[1:] == pytest.approx(oracle.surv_prob)
    assert np.sqrt(variances[1:-1]) == pytest.approx(oracle.surv_prob_se[:-1])


def test_a_rate_is_scored_as_a_count():
    exposure = np.arange(1.0, ROWS + 1)
    result = scored(exposure * np.exp(ETA), np.exp(ETA), Poisson(), exposure=exposure)
    assert (result.error, result.calibration_slope) == pytest.approx((0, 1), abs=1e-6)
