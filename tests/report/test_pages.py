import numpy as np
import pandas as pd
import pytest

from fewterms import EnsembleSelector, Expression, GPSRMRegressor, load, save
from fewterms._common.limits import MAX_FORMULA_CHARACTERS
from fewterms._estimators.fitted import formula_of, rounded
from fewterms._export import mathml
from fewterms._expression.tokens import printable, quote
from fewterms._model.held_out import Validation
from fewterms._report.page import as_html
from fewterms._summary.account import build_account
from fewterms._summary.content import figures, resolving
from fewterms._summary.held_out import Analysis
from fewterms._summary.writers import as_text
from fewterms._tables.dataset import Dataset
from fewterms._tables.roles import ColumnStatus
from fewterms._validation.procedure import Fitted, Sample
from tests.export.formulas import CALLS, HOSTILE_NAMES
from tests.report.pages import Page
from tests.saving.models import ESTIMATORS, GUESS, fitted, target_for, training_table

pytestmark = pytest.mark.filterwarnings("error")

SCRIPT = "</pre></title><script>alert(1)</script>"
HELD_OUT, LIMITS = "Held-out error", ["Valid range", "Left out"]
HEADINGS = {
    "SymbolicRegressor": [
        *["Fit", "Effects", HELD_OUT, "Constants", "Differences"],
        *[f"Constants of the guess {GUESS}", *LIMITS, "Importances", "Alternatives"],
    ],
    "FormulaRegressor": [
        *["Fit", "Effects", HELD_OUT, "Constants", "Constants for each site", "Differences"],
        "Constants of the formula a*b*michaelis_menten(lambda)",
        *["Comparison", *LIMITS, "Importances"],
    ],
    "GPSRMRegressor": ["Fit", "Alternatives", HELD_OUT, *LIMITS],
}


def account_of(model, X, y):
    """The account of a run whose every own text is a script."""
    y, rows = np.asarray(y, dtype=float), np.arange(len(X))
    cells = {name: f"A{row}" for row, name in enumerate(X, start=1)}
    columns = (ColumnStatus(SCRIPT, "left out", SCRIPT),)
    dataset = Dataset(SCRIPT, X, y, None, None, rows, cells, columns, (), (), (SCRIPT,))
    fit = Fitted(model, Sample(X, y))
    validation = Validation(5, len(X), 0, SCRIPT, 1.0, 2.0, 3.0, True, None, None)
    return build_account(Analysis(dataset, SCRIPT, fit, validation), formula_of(model).export)


def numbers_for(name):
    y = target_for(name)
    return y == "low" if name == "EnsembleSelector" else y


def report(model, X, y):
    page = Page(as_html(account_of(model, X, y), SCRIPT, SCRIPT))
    assert not {"script", "link", "iframe", "a"} & set(page.tags)
    assert all(address.startswith("data:image/svg+xml;") for address in page.addresses)
    return page


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_model_has_a_whole_offline_report(name, tmp_path):
    save(fitted(name), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    page = report(model, training_table()[0], numbers_for(name))
    headings = [text for text in page.within("h2") if text not in ("Optimum", "Next measurement")]
    contrasts = {"binomial": "Odds ratios", "poisson": "Rate ratios"}.get(
        model.family_, "Differences"
    )
    own = HEADINGS.get(name, ["Importances", "Refitted model", "Fit", HELD_OUT, contrasts, *LIMITS])
    assert headings == [*own, "Use the formula", "Columns", "Repeat this run"]
    formula = model.model_.expression if hasattr(model, "model_") else model.expression_
    assert {str(formula), formula.export("sql"), SCRIPT} <= set(page.within("pre"))
    assert all(SCRIPT in page.within(tag) for tag in ("p", "li", "mi", "th", "td"))
    assert len(page.plots()) >= 3
    if name == "SymbolicRegressor":
        for value, error, *_ in model.guess_constants_[GUESS].itertuples(index=False):
            assert {resolving(value, error).typeset, figures(error, 2).typeset} <= set(
                page.within("td")
            )
        assert "90% prediction band" in page.plots()[0]
    if name == "EnsembleSelector":
        assert {"odds ratio", "reference level"} <= set(page.within("th"))
        assert "south (the reference), =east, north" in page.within("td")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_terminal_leads_with_the_answer_and_prints_it_once(name):
    account = account_of(fitted(name), training_table()[0], numbers_for(name))
    text = as_text(account)
    answer, held_out, *_ = text.split("\n\n")
    assert (
        f"\n  {SCRIPT} = {account.formula.right}\n" in answer and f"\n  {SCRIPT}\n" in f"{answer}\n"
    )
    assert held_out.startswith("Held-out error\n")
    assert text.count(f" {account.formula.right}\n") == 1
    assert (account.record["formula"] in text) != ("The constants are rounded" in answer)


def test_a_probability_is_written_in_two_lines_that_give_it():
    name, X = "EnsembleSelector", training_table()[0]
    account = account_of(fitted(name), X, numbers_for(name))
    outer, inner = account.typeset
    values = outer.right.evaluate({inner.left: inner.right.evaluate(X)})
    np.testing.assert_allclose(values, account.short.evaluate(X), rtol=1e-12)
    np.testing.assert_allclose(values, fitted(name).model_.predict(X), atol=1e-3)


def test_a_probability_with_very_long_names_is_typeset_like_any_other():
    X = pd.DataFrame({"x" * (MAX_FORMULA_CHARACTERS + 1): np.arange(40.0)})
    y = np.arange(40) % 4 == 0
    account = account_of(EnsembleSelector(n_estimators=2, always_include=list(X)).fit(X, y), X, y)
    assert account.typeset[1].right.variables == account.formula.right.variables


def test_a_probability_of_no_column_is_one_number():
    X, y = pd.DataFrame({"x": np.arange(40.0) // 4}), np.arange(40) % 4 == 0
    (equation,) = account_of(EnsembleSelector(n_estimators=2).fit(X, y), X, y).typeset
    assert str(equation.right) == "0.25"


def test_any_name_stays_text():
    names = HOSTILE_NAMES[-20:]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 20)), columns=names)
    y = X.sum(axis=1)
    page = report(EnsembleSelector(n_estimators=2, always_include=names).fit(X, y), X, y)
    shown = set(map(printable, names))
    assert "$x_1$" in shown
    for texts in (page.within("td"), page.within("mi"), *page.plots()[:2]):
        assert shown - {"c0", "B2"} <= set(texts)  # These two are typeset with a subscript.


@pytest.mark.parametrize(
    "model", [EnsembleSelector(n_estimators=2), GPSRMRegressor(population_size=9, generations=2)]
)
def test_a_constant_target(model):
    X, y = training_table()[0], np.full(40, 7.0)
    assert "Fit" in report(model.fit(X, y), X, y).within("h2")


def test_every_operator_and_name_is_typeset():
    for text in CALLS + [quote(name) for name in HOSTILE_NAMES]:
        tags = Page(mathml.element(Expression.parse(text)._named, SCRIPT)).tags
        assert all(tag.startswith("m") for tag in tags)


@pytest.mark.parametrize("text", ["`<b>`" + " + x" * 100, "sin(`<b>`" + " + x" * 30 + ")"])
def test_a_long_or_wide_formula_is_shown_as_text(text):
    formula = Expression.parse(text)
    assert Page(mathml.element(formula._named, "y")).texts == [("code", f"y = {formula}")]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (figures(-4.21e-7, 3), "−4.21 × 10⁻⁷"),
        (figures(123456.7), "123457"),
        (figures(np.inf), "∞"),
        (figures(0.6, 2), "0.60"),
        (resolving(1.234567, 0.0021), "1.2346"),
        (resolving(1.7e9 + 12.3, 40), "1700000012"),
        (resolving(0.0, np.nan), "0"),
    ],
)
def test_numbers(written, expected):
    assert written.typeset == expected


def test_rounding_keeps_the_digits_that_matter():
    X = pd.DataFrame({"x": np.linspace(1, 9, 40)})
    tree = Expression.parse("x/(a*x - b)", ["x"])._tree
    exact = Expression._from_tree(tree.with_constants(np.array([1.0041234567, 0.9971234567])), "x")
    short = rounded(exact, X)
    assert len(str(short)) < len(str(exact))
    np.testing.assert_allclose(short.evaluate(X), exact.evaluate(X), rtol=1e-3)
