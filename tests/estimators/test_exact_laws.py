"""Laws that breeding alone misses, and tables on which no more effort may be spent."""

import numpy as np
import pandas as pd
import pytest

from fewterms import Expression, SymbolicRegressor
from fewterms._search.exact import recovery as effort
from fewterms._search.exact.pursuit import shrinking

NARROW, WIDE = (1.0, 5.0), (0.03, 30.0)


def table(ranges, rows=100, seed=0):
    """A positive range is drawn evenly in its logarithm. The first rows hold the ends."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            name: np.exp(rng.uniform(*np.log(ends), rows))
            if ends[0] > 0
            else rng.uniform(*ends, rows)
            for name, ends in ranges.items()
        }
    )
    X.iloc[:2, -1] = list(ranges.values())[-1]
    return X


def fitted(law, ranges, rows=100, **settings):
    X = table(ranges, rows)
    model = SymbolicRegressor(random_state=0, generations=20, **settings)
    return model.fit(X, Expression.parse(law).evaluate(X))


def assert_is_law(model, law, ranges):
    fresh = table(ranges, seed=1)
    np.testing.assert_allclose(model.predict(fresh), Expression.parse(law).evaluate(fresh), 1e-9)


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("a*b*sqrt(d**2 + e**2)/c**5", {"a": (-5, 5), **dict.fromkeys("bcde", WIDE)}),
        ("a*b*c/d**3", {"a": (-5, 5), **dict.fromkeys("bcd", WIDE)}),
        ("0.5*m*(u**2 + v**2 + w**2)", dict.fromkeys("muvw", NARROW)),
        ("r/sqrt(1 - v**2/c**2)", {"r": NARROW, "v": (1, 2), "c": (3, 10)}),
        ("1/(exp(a*b/c) - 1)", dict.fromkeys("abc", NARROW)),
        ("-cos(y)", {"y": NARROW}),
        ("-2*x*y/(x**2 + 2)", dict.fromkeys("xy", NARROW)),
    ],
)
def test_a_law_is_found_as_a_person_writes_it(law, ranges):
    model = fitted(law, ranges)
    assert_is_law(model, law, ranges)
    assert model.formula_ == law


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("log(1.47e-50*f**3/(exp(4.8e-11*f/T) - 1))", {"f": (1e9, 1e15), "T": (100, 6000)}),
        ("-log(1.097e7*(1/m**2 - 1/n**2))", {"m": (1, 3), "n": (4, 7)}),
    ],
    ids=["Planck", "Rydberg"],
)
def test_the_logarithm_of_a_law_is_found(law, ranges):
    assert_is_law(fitted(law, ranges), law, ranges)


@pytest.mark.parametrize(
    ("law", "ranges", "rows", "said"),
    [
        ("a*b/(c - 1)", {"a": NARROW, "b": NARROW, "c": (1.05, 5)}, 100, "only for c above 1."),
        ("a*b/(c - 1)", {"a": NARROW, "b": NARROW, "c": (0.2, 5)}, 100, "c = 1, between the rows"),
        ("x/(1.004*x - 0.997)", {"x": (1, 9)}, 9, "only for x above 0.993028."),
        ("a/(b - c)", {"a": NARROW, "b": (3, 6), "c": (1, 2.9)}, 100, "if b - c reaches 0"),
    ],
)
def test_a_true_pole_is_kept_and_narrows_the_valid_range(law, ranges, rows, said):
    model = fitted(law, ranges, rows)
    assert_is_law(model, law, ranges)
    assert model.expression_.size <= Expression.parse(law).size
    assert any(said in note for note in model.notes_), model.notes_


def test_a_law_without_a_pole_gets_no_note():
    assert fitted("a/(b + 1)", dict.fromkeys("ab", NARROW)).notes_ == ()


def test_an_exact_law_does_not_override_a_constraint():
    model = fitted("x*y/(x + 2)", dict.fromkeys("xy", NARROW), monotonic_cst={"x": -1})
    along = pd.DataFrame({"x": np.linspace(*NARROW), "y": 3.0})
    assert np.all(np.diff(model.predict(along)) <= 0)


def test_a_wild_row_at_the_edge_is_no_pole():
    X = table({"x": NARROW}, 40)
    y = 2 * X["x"] + np.random.default_rng(0).normal(0, 0.1, 40) + 50 * (X.index == 0)
    model = SymbolicRegressor(random_state=0, generations=20).fit(X, y)
    assert not any("The rows establish this formula" in note for note in model.notes_)


@pytest.mark.parametrize("signal", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_further_effort(signal, seed, monkeypatch):
    monkeypatch.setattr(effort, "Attempts", lambda *_: pytest.fail("It looked for a law."))
    X = table(dict.fromkeys("abc", NARROW), 60, seed)
    y = signal * X["a"] * X["b"] + np.random.default_rng([seed, 1]).normal(size=60)
    assert SymbolicRegressor(random_state=0, generations=10).fit(X, y).found_ == bool(signal)


def test_backward_elimination_drops_a_column_that_rounding_has_emptied():
    dictionary = np.array([[1.0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]])
    path = shrinking(dictionary, np.array([2.0, 3, 0, 0]), [0, 1, 2])
    assert path[-1].places == [0, 2]
    np.testing.assert_allclose(path[-1].coefficients, [2, 3])
