"""Problems of which something is known: their groups, a part of their form, or their shape."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.problems.sample import generator
from fewterms import Expression
from fewterms._common.arrays import Floats

Rows = tuple[pd.DataFrame, Floats]

_TEST_ROWS = 500


class RealGroups(NamedTuple):
    name: str  # in R's datasets
    target: str
    inputs: tuple[str, ...]
    by: str
    textbook: str


# The forms of Pinheiro and Bates: SSlogis, SSfol and SSfpl.
TABLES = (
    RealGroups("Orange", "circumference", ("age",), "Tree", "a[Tree]/(1 + exp((m - age)/s))"),
    RealGroups(
        "Theoph",
        "conc",
        ("Time", "Dose"),
        "Subject",
        "Dose*exp(ke + ka[Subject] - cl[Subject])"
        "*(exp(-exp(ke)*Time) - exp(-exp(ka[Subject])*Time))/(exp(ka[Subject]) - exp(ke))",
    ),
    RealGroups("DNase", "density", ("conc",), "Run", "b[Run] + a[Run]/(1 + (m[Run]/conc)^h)"),
)


class GroupedLaw(NamedTuple):
    """A constant in brackets is log-normal between the groups, with a spread of a quarter."""

    name: str
    formula: str
    constants: Mapping[str, float]
    span: tuple[float, float]  # of x
    groups: int
    rows: int  # in each
    noise: float = 0.05  # as a share of the target's spread

    def draw(self, seed: int) -> tuple[Rows, Rows]:
        """Training rows, and five times as many new ones."""
        rng = generator(self.name, seed)
        group = np.tile(np.arange(self.groups), 6 * self.rows)
        X = pd.DataFrame({"x": rng.uniform(*self.span, len(group)), "group": group})
        values = {
            name: value * rng.lognormal(0, 0.25 * (f"{name}[" in self.formula), self.groups)[group]
            for name, value in self.constants.items()
        }
        y = Expression.parse(self.formula.replace("[group]", "")).evaluate({"x": X["x"], **values})
        y, count = rng.normal(y, self.noise * y.std()), self.groups * self.rows
        return (X[:count], y[:count]), (X[count:], y[count:])


GROUPED = (
    GroupedLaw("decay", "a[group]*exp(-k[group]*x)", {"a": 20, "k": 0.4}, (0, 10), 10, 7),
    GroupedLaw(
        "peak", "a[group]*exp(-((x - m[group])/w)^2)", {"a": 3, "m": 5, "w": 2}, (0, 10), 6, 15
    ),
    GroupedLaw("offsets", "a[group] + b*log(x)", {"a": 40, "b": 3}, (1, 20), 40, 3),
    # The method was not adjusted on those below.
    GroupedLaw("saturation", "v[group]*x/(k[group] + x)", {"v": 9, "k": 2}, (0.2, 12), 8, 8),
    GroupedLaw("allometry", "a[group]*x^b", {"a": 2, "b": 0.7}, (1, 50), 30, 4),
    GroupedLaw(
        "cooling", "c + a[group]*exp(-k[group]*x)", {"c": 20, "a": 60, "k": 0.2}, (0, 20), 3, 15
    ),
    GroupedLaw(
        "gompertz", "a[group]*exp(-b*exp(-k[group]*x))", {"a": 9, "b": 5, "k": 0.5}, (0, 12), 12, 8
    ),
    GroupedLaw(
        "inhibition",
        "t[group]/(1 + (x/m[group])^h)",
        {"t": 100, "m": 3, "h": 2.5},
        (0.1, 10),
        6,
        10,
    ),
    GroupedLaw("wave", "a[group]*sin(w*x) + c[group]", {"a": 2, "w": 1.3, "c": 5}, (0, 10), 8, 12),
    GroupedLaw("one curve", "a*x*exp(-k*x)", {"a": 5, "k": 0.5}, (0, 10), 10, 6),
)


class PartlyKnown(NamedTuple):
    name: str
    formula: str
    spans: Mapping[str, tuple[float, float]]
    known: Mapping[str, Any]  # the settings that say what is known
    rows: int = 80
    noise: float = 0.05  # as a share of the target's spread

    def draw(self, seed: int) -> tuple[Rows, Rows]:
        rng, count = generator(self.name, seed), self.rows
        X = pd.DataFrame({k: rng.uniform(*v, count + _TEST_ROWS) for k, v in self.spans.items()})
        y = Expression.parse(self.formula).evaluate(X)
        return (X[:count], rng.normal(y[:count], self.noise * y.std())), (X[count:], y[count:])


_THREE = {"x": (1, 5), "y": (1, 5), "z": (1, 5)}

TEMPLATES = (
    PartlyKnown(
        "enzyme",
        "3e6*exp(-4000/T)*s/(s + 1.5*(1 + i/0.8))",
        {"T": (280, 330), "s": (0.2, 20), "i": (0, 4)},
        {"template": "f(T)*s/(s + g(i))"},
    ),
    PartlyKnown(
        "three parts",
        "sqrt(x)*(2 + sin(2*y)) + 6/z^2",
        _THREE,
        {"template": "f(x)*g(y) + h(z)"},
    ),
    PartlyKnown(
        "difference", "x*log(x) - y*log(y) + 0.5*z", _THREE, {"template": "f(x) - f(y) + a*z"}
    ),
    # The method was not adjusted on those below.
    PartlyKnown(
        "rate of decay",
        "8*exp(-x*0.1*y^1.5/z) + 1",
        _THREE,
        {"template": "a*exp(-x*k(y, z)) + c"},
    ),
    PartlyKnown(
        "moving threshold",
        "(10 + 2*z)/(1 + exp(3*(1 + 4/y^2 - x)))",
        _THREE,
        {"template": "top(z)/(1 + exp(b*(mid(y) - x)))"},
    ),
    PartlyKnown(
        "drag",
        "x^2*y^2*(0.4 + 6/(x*y/z))",
        _THREE,
        {"template": "x^2*y^2*f(x*y/z)"},
    ),
)

_RISING = {"x": 1, "y": 1, "z": 1}

CONSTRAINED = (
    PartlyKnown("plateau", "10*x^3/(8 + x^3)", {"x": (0, 10)}, {"monotonic_cst": [1]}, 25, 0.4),
    PartlyKnown("weak effects", "x + 0.5*y + 0.3*z", _THREE, {"monotonic_cst": _RISING}, 25, 1.0),
    PartlyKnown("product", "x*sqrt(y)*z/(1 + z)", _THREE, {"monotonic_cst": _RISING}, 30, 0.3),
    PartlyKnown(
        "percentage",
        "100/(1 + exp(9 - 2*x - y))",
        _THREE,
        {"target_range": (0, 100), "monotonic_cst": {"x": 1, "y": 1}},
        40,
        0.25,
    ),
    PartlyKnown("tail", "5*exp(-x)", {"x": (0, 8)}, {"target_range": (0, None)}, 25, 0.3),
)
