import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, stats
from scipy.special import expit

from fewterms._model.curvature import Curvature, Quadratic
from fewterms._model.fitting import fit_linear
from fewterms._model.groups.elimination import GroupedQuadratic
from fewterms._model.likelihoods import Binomial, Gaussian
from fewterms._model.mixed import RandomIntercept
from fewterms._model.observations import Observations
from fewterms._model.robust import clustered

RNG = np.random.default_rng(0)
GROUPS = np.arange(12).repeat(RNG.integers(2, 9, 12))
COLUMNS = np.c_[np.ones(len(GROUPS)), RNG.normal(size=(len(GROUPS), 2))]
Y = RNG.normal(COLUMNS @ [1, 2, 0] + RNG.normal(size=12)[GROUPS])
ONES = np.ones(len(Y))


def test_a_normal_random_intercept_is_that_of_reml():
    data = Observations(COLUMNS, Y, ONES, row_groups=GROUPS)
    found, oracle = fit_linear(COLUMNS, data, Gaussian()), sm.MixedLM(Y, COLUMNS, GROUPS).fit()
    assert found.parameters == pytest.approx(oracle.fe_params, abs=1e-3)
    assert found.likelihood.between == pytest.approx(oracle.cov_re[0, 0], rel=0.01)


def test_quadrature_gives_the_integral():
    y, eta = 1.0 * (Y > 1), COLUMNS @ [0.2, 1, 0]

    def chance(rows):
        def density(level):
            return stats.bernoulli.pmf(y[rows], expit(eta[rows] + level)).prod() * stats.norm.pdf(
                level, 0, 1.5
            )

        return integrate.quad(density, -12, 12)[0]

    loss = RandomIntercept(Binomial(), 1.5**2).loss(
        eta, Observations(COLUMNS, y, ONES, row_groups=GROUPS)
    )
    assert loss == pytest.approx(-sum(np.log(chance(g == GROUPS)) for g in range(12)), abs=1e-3)


def test_eliminating_blocks_gives_the_schur_complement():
    local, precisions = COLUMNS[:, :2], np.array([0.5, 2.0])
    quadratic = GroupedQuadratic.of(
        Quadratic(Y, ONES), GROUPS, local, precisions, np.zeros((12, 2))
    )
    Z = (np.eye(12)[GROUPS][:, :, None] * local[:, None]).reshape(len(Y), -1)
    left = np.eye(len(Y)) - Z @ np.linalg.solve(Z.T @ Z + np.diag(np.tile(precisions, 12)), Z.T)
    np.testing.assert_allclose(quadratic.information(COLUMNS), COLUMNS.T @ left @ COLUMNS)


def test_the_clustered_sandwich_is_bell_and_mccaffreys():
    inverse = np.linalg.pinv(COLUMNS)
    left = np.eye(len(Y)) - COLUMNS @ inverse
    residuals, parts = left @ Y, []
    for rows in (g == GROUPS for g in range(12)):
        sizes, axes = np.linalg.eigh(left[np.ix_(rows, rows)])
        parts.append(inverse[:, rows] @ (axes / np.sqrt(sizes) @ axes.T) @ residuals[rows])
    quadratic = Quadratic(residuals, ONES)
    root = Curvature.of(COLUMNS, quadratic).root
    meat = clustered(quadratic, COLUMNS @ root, GROUPS, "groups").meat
    np.testing.assert_allclose(root @ meat @ root.T, np.transpose(parts) @ parts, atol=1e-10)
