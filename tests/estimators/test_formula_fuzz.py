"""Random formulas with groups, functions and named curves, against Python's own reading of them."""

import contextlib
import random
import re

import numpy as np
import pandas as pd
import pytest

import fewterms
from fewterms import Expression, FormulaRegressor
from fewterms._columns.encoding import learn_encoding
from fewterms._common.units import read_unit
from fewterms._estimators.checks.formulas import read_forms
from fewterms._expression.own_formulas import CURVES, FormulaReader, read_definitions, read_template
from fewterms._expression.values import numpy_values
from fewterms._model.groups.layout import GroupedForm, Grouping

pytestmark = pytest.mark.filterwarnings("ignore")

X = pd.DataFrame({"x": np.linspace(0.5, 3, 24), "g": [0, 1, 2, 3] * 6, "h": [0, 1, 1] * 8})
LEAVES = ["x", "x", "x", "a", "b", "u[g]", "v[h]", "2", "0.5"]
VALUES = {"a": 0.7, "b": 1.3, "u": np.array([0.6, 0.9, 1.4, 1.1]), "v": np.array([1.2, 0.8])}
PLAIN = {"exp": np.exp, "sqrt": np.sqrt, "sin": np.sin, "max": np.maximum, "pi": np.pi}
CURVE_ARGUMENTS = {name: ["x", *names.split(", ")] for name, (names, _) in CURVES.items()}


def grown(rng, depth, leaves, functions):
    """`functions` gives each one's arguments."""
    if not depth or rng.random() < 0.15:
        return rng.choice(leaves)
    if rng.random() < 0.5:
        left, right = (grown(rng, depth - 1, leaves, functions) for _ in "lr")
        if rng.random() < 0.1:  # The sides never tie, and in Python too a NaN stays one.
            sign = rng.choice(["<", ">", "<=", ">="])
            return f"(({left} {sign} 0.137 + {right}) + 0*({left} - {right}))"
        return f"({left} {rng.choice('+-*/^')} {right})"
    known = rng.choice([{"exp": "a", "sqrt": "a", "max": "ab"}, functions, CURVE_ARGUMENTS])
    name = rng.choice(list(known))
    inner = (
        grown(rng, (depth - 1) // (1 + at), leaves, functions) for at in range(len(known[name]))
    )
    return f"{name}({', '.join(inner)})"


def random_model(rng, depth):
    """A function's arguments hide a constant and a column, and its body may hold groups."""
    functions = {"f": (["a", "x"], grown(rng, 2, LEAVES, {"sin": "a"}))}
    functions["w"] = ["t"], grown(rng, 2, ["t", *LEAVES], {"f": "ax"})
    texts = [f"{name}({', '.join(names)}) = {body}" for name, (names, body) in functions.items()]
    return f"x*{grown(rng, depth, LEAVES, {'f': 'ax', 'w': 't'})}", functions, texts


def by_python(formula, functions):
    def read(text):
        return eval(text.replace("^", "**").replace("0.5", "half").replace(" 2", " two"), scope)

    scope = PLAIN | VALUES | {name: X[name].to_numpy() for name in X}
    scope |= {"half": np.float64(0.5), "two": np.float64(2)}
    curves = {name: (CURVE_ARGUMENTS[name], body) for name, (_, body) in CURVES.items()}
    for name, (names, body) in (curves | functions).items():
        if name in formula + str(functions):
            scope[name] = read(f"lambda {', '.join(names)}: {body}")
    return read(formula)


def test_formulas_mean_what_python_makes_of_them():
    rng, encoding, compared = random.Random(0), learn_encoding(X, list(X), {"g", "h"}), 0
    for _ in range(300):
        formula, functions, texts = random_model(rng, 3)
        [(_, form, by)] = read_forms([formula], encoding, read_definitions(texts), None)
        grouped = GroupedForm(form, {name: Grouping.of(encoding, by[name]) for name in by})
        parameters = np.hstack([[], *(VALUES[name] for name in form.parameter_names)])
        found = numpy_values(
            grouped.written_out(parameters, grouped.means(parameters)).tree, encoding.encode(X)
        )
        try:
            expected = by_python(formula, functions)
        except ArithmeticError:  # Python's own numbers do not divide by zero.
            continue
        tame = np.isreal(expected) & (np.abs(expected) < 1e4)
        np.testing.assert_allclose(found[tame], expected[tame], 1e-7, 1e-9, err_msg=formula)
        compared += tame.sum()
    assert compared > 4000


def test_a_fit_gives_a_message_or_a_formula_that_is_the_model(tmp_path):
    rng, fitted = random.Random(1), 0
    y = np.random.default_rng(0).normal(VALUES["u"][X.g] * np.sqrt(X.x), 0.05)
    for _ in range(14):
        formula, _, texts = random_model(rng, 2)
        if rng.random() < 0.3:
            formula += f" + {rng.choice(list(CURVES))}(x)"
        try:
            model = FormulaRegressor(formula, functions=texts, random_state=0).fit(X, y)
        except ValueError as error:
            assert type(error) is ValueError and "is undefined or overflows" in str(error), formula
            continue
        fewterms.save(model, tmp_path / "model.json")
        loaded, values = fewterms.load(tmp_path / "model.json"), model.predict(X)
        printed = Expression.parse(model.formula_, model.encoding_.names)
        assert np.isfinite(values).all(), formula
        np.testing.assert_array_equal(printed.evaluate(model.encoding_.encode(X)), values)
        np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
        assert loaded.notes_ == model.notes_
        fitted += 1
    assert fitted > 8


def test_scrambled_templates_are_read_or_refused_with_a_message():
    rng, reader, read = random.Random(2), FormulaReader(learn_encoding(X, list(X), {"g"})), 0
    pieces = [*"()()+*/^<>=,[]`xhagf2 ", "f(", "k(", "x)", "h)", "exp(", "hill(", "1e999"]
    for _ in range(3000):
        parts = re.findall(r"\w+|\W", grown(rng, 2, ["x", "h", "a"], {"f": "a", "k": "ab"}))
        for _ in range(rng.randrange(3)):
            parts[rng.randrange(len(parts))] = rng.choice(pieces)
        with contextlib.suppress(ValueError):
            tree, _, calls = read_template("".join(parts), reader)
            assert tree.used_columns.max(initial=0) < len(reader.columns) + len(calls)
            read += bool(calls)
    assert read > 50


def test_scrambled_units_are_read_or_refused_with_a_message():
    rng, outcomes = random.Random(3), set()
    pieces = [*"mskgNK%/*^()-+.· ²⁻12°µ'", "**", "9**9", "1e400", "mol", "degC", "per ", "nan", "0"]
    for _ in range(1500):
        try:
            outcomes.add(bool(str(read_unit("".join(rng.choices(pieces, k=rng.randint(1, 6)))))))
        except ValueError:
            outcomes.add(None)
    assert {True, None} <= outcomes
