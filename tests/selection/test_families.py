"""Every family, and rows in groups, with statsmodels as the oracle."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.miscmodels.tmodel import TLinearModel

import fewterms
from benchmarks.selection.claims.families import OUTCOMES
from fewterms import EnsembleSelector
from tests.selection.tables import named, selected, simulate

SELECTORS = [name for name in fewterms.__all__ if name.endswith("Selector")]
LIKE_OTHERS = ("gaussian", "lognormal", "binomial", "poisson", "binomial, in groups")


def draw(outcome, rows=200, curved=False):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, 5))
    family, respond = OUTCOMES[outcome]
    eta = X[:, 0] - (0.7 * (X[:, 2] ** 2 - 1) if curved else X[:, 2])
    return family, X, respond(rng, eta)


def fixed_form(outcome):
    family, X, arguments = draw(outcome)
    X = X[:, [0, 2]] * [10, 0.1] + 3
    selector = EnsembleSelector(family=family, always_include=[0, 1], effects="linear")
    return selector.fit(X, **arguments).model_, X, arguments


def assert_agrees(model, values, errors, rel=1e-3):
    assert model.coefficients["coefficient"].to_numpy() == pytest.approx(values, rel=1e-3)
    assert model.coefficients["standard_error"].to_numpy() == pytest.approx(errors, rel=rel)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_line_and_a_u_are_found_for_every_outcome_and_saved(outcome, tmp_path):
    family, X, arguments = draw(outcome, 300, curved=True)
    selector = EnsembleSelector(family=family, n_estimators=8, random_state=0).fit(X, **arguments)
    assert selected(selector) == ["x0", "x2"]
    assert selector.shapes_[2].endswith("U")
    fewterms.save(selector, tmp_path / "model.json")
    loaded = fewterms.load(tmp_path / "model.json")
    ordinary, averaged = loaded.model_.predict(X), loaded.averaged_model_.predict(X)
    assert np.array_equal(ordinary, selector.model_.predict(X))
    assert stats.spearmanr(ordinary, averaged).statistic > 0.95


@pytest.mark.parametrize("name", [name for name in SELECTORS if name != "EnsembleSelector"])
@pytest.mark.parametrize("outcome", [name for name in OUTCOMES if name not in LIKE_OTHERS])
def test_every_selector_ranks_strong_effects_first_for_every_outcome(name, outcome):
    family, X, arguments = draw(outcome)
    members = 30 if name == "PGASelector" else 4  # Its members are weak by design.
    selector = getattr(fewterms, name)(family=family, n_estimators=members, random_state=0)
    assert sorted(selector.fit(X, **arguments).ranking_[[0, 2]]) == [1, 2]


def test_lognormal():
    model, X, arguments = fixed_form("lognormal")
    oracle = sm.OLS(np.log(arguments["y"]), sm.add_constant(X)).fit()
    assert_agrees(model, oracle.params, oracle.bse)


def test_student():
    """The oracle has the observed information, and we the expected."""
    model, X, arguments = fixed_form("student")
    start = np.r_[model.coefficients["coefficient"] * 1.01, 1.0]
    oracle = TLinearModel(arguments["y"], sm.add_constant(X), fix_df=2)
    oracle = oracle.fit(start, method="newton", disp=0)
    assert_agrees(model, oracle.params[:3], oracle.bse[:3], rel=0.15)


def test_negative_binomial():
    model, X, arguments = fixed_form("negative_binomial")
    y, columns = arguments["y"], sm.add_constant(X)
    start = np.r_[model.coefficients["coefficient"], 0.5]
    alpha = sm.NegativeBinomial(y, columns).fit(start, method="newton", disp=0).params[-1]
    oracle = sm.GLM(y, columns, sm.families.NegativeBinomial(alpha=alpha)).fit()
    assert_agrees(model, oracle.params, oracle.bse)


def test_poisson_with_exposure():
    model, X, arguments = fixed_form("poisson, with exposure")
    oracle = sm.Poisson(arguments["y"], sm.add_constant(X), exposure=arguments["exposure"])
    oracle = oracle.fit(disp=0)
    assert_agrees(model, oracle.params, oracle.bse)


def test_counts_whose_scatter_grows_faster_than_their_mean_have_robust_errors():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(40):
        X = rng.normal(size=(200, 2))
        y = rng.poisson((means := np.exp(1.5 + X @ [0.5, -0.5])) * rng.gamma(2, 0.5, 200))
        selector = EnsembleSelector(family="poisson", always_include=[0, 1], effects="linear")
        design = sm.add_constant(X)
        bread = np.linalg.inv(design.T * means @ design)
        true = bread @ (design.T * (means + means**2 / 2)) @ design @ bread
        errors = selector.fit(X, y).model_.coefficients["standard_error"].to_numpy()
        ratios.append(errors / np.sqrt(np.diag(true)))
    assert np.mean(ratios, axis=0) == pytest.approx([1, 1, 1], abs=0.1)


def test_cox_with_ties_and_its_survival():
    _, X, arguments = draw("cox")
    times, censored = np.ceil(arguments["y"] * 10), arguments["censored"]
    selector = EnsembleSelector(family="cox", always_include=[0, 1], effects="linear")
    model = selector.fit(X[:, [0, 2]], times, censored=censored).model_
    oracle = sm.PHReg(times, X[:, [0, 2]], status=~censored, ties="efron").fit()
    assert_agrees(model, oracle.params, oracle.bse)
    survival = model.predict_survival([[0, 0], [1, 0]], [0, 10, 1e6])
    assert survival[:, :2] == pytest.approx(np.exp([[0, -1], [0, -np.e]]), abs=0.06)
    assert np.isnan(survival[:, 2]).all()


def test_ordinal():
    model, X, arguments = fixed_form("ordinal")
    oracle = OrderedModel(arguments["y"], X - 3, distr="logit").fit(method="newton", disp=0)
    assert_agrees(model, oracle.params[:2], oracle.bse[:2])
    assert model.predict_proba(X) == pytest.approx(oracle.predict(X - 3), abs=1e-4)


def test_multinomial():
    model, X, arguments = fixed_form("multinomial")
    oracle = sm.MNLogit(arguments["y"], sm.add_constant(X)).fit(disp=0)
    assert_agrees(model, oracle.params.ravel(), oracle.bse.ravel())
    assert model.coefficients.index[2:4].tolist() == ["x0[1]", "x0[2]"]
    assert model.predict_proba(X) == pytest.approx(oracle.predict(), abs=1e-6)


def test_labels_that_a_column_separates_get_finite_probabilities_and_no_curve():
    X, _ = simulate(rows=60)
    y = np.array(["low", "mid", "top"])[np.digitize(X[:, 3], [-0.5, 0.5])]
    selector = EnsembleSelector(random_state=0).fit(named(X), y)
    assert (selector.family_, selector.model_.separated) == ("multinomial", ("c3",))
    assert selector.shapes_[selector.support_].tolist() == ["linear"]
    assert selector.model_.predict_proba(named(X * 1e6)).sum(axis=1) == pytest.approx(1)


def test_overdispersed_noise_selects_nothing():
    rng, (X, _) = np.random.default_rng(0), simulate()
    fits = [
        EnsembleSelector(family="poisson", random_state=0).fit(
            X, rng.negative_binomial(1, 0.06, 120)
        )
        for _ in range(10)
    ]
    assert sum(selector.support_.any() for selector in fits) <= 1


def test_a_random_intercept_is_that_of_reml():
    model, X, arguments = fixed_form("gaussian, in groups")
    oracle = sm.MixedLM(arguments["y"], sm.add_constant(X), arguments["row_groups"]).fit()
    assert_agrees(model, oracle.fe_params, oracle.bse_fe, rel=0.02)


def test_an_effect_within_pairs_gets_the_paired_tests_interval():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 5, 10) + rng.normal([[0], [1.5]], 0.7, (2, 10))
    X = pd.DataFrame({"treated": np.repeat([0, 1], 10), "idle": rng.normal(size=20)})
    selector = EnsembleSelector(random_state=0).fit(X, y.ravel(), row_groups=np.arange(20) % 10)
    assert selected(selector) == ["treated"]
    interval = selector.model_.coefficients.loc["treated", ["lower", "upper"]].tolist()
    assert interval == pytest.approx(stats.ttest_rel(y[1], y[0]).confidence_interval(), rel=1e-3)


@pytest.mark.parametrize("scatter", [0, 0.05])
def test_noisy_replicates_do_not_hide_an_effect_between_groups(scatter):
    rng, groups = np.random.default_rng(0), np.arange(30).repeat(4)
    true = rng.normal(size=(30, 4))
    y = (true[:, 1] + rng.normal(0, 0.5, 30))[groups] + scatter * rng.normal(size=120)
    X = true[groups] + rng.normal(0, 0.3, (120, 4))
    selector = EnsembleSelector(random_state=0).fit(X, y, row_groups=groups)
    assert selected(selector) == ["x1"]
    assert "between the groups" in selector.notes_[-1]


def test_wide_censored_noise_is_seldom_selected():
    def selects(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 200)), rng.normal(size=60)
        selector = EnsembleSelector(effects="linear", random_state=seed)
        return selector.fit(X, y.clip(min=0), censored=-1 * (y < 0)).support_.any()

    # At a rate of 5%, more than 3 in 20 has a chance under 2%.
    assert sum(map(selects, range(20))) <= 3
