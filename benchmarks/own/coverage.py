"""How often 90% intervals hold the truth, in simulation."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown_table
from fewterms import Expression, FormulaRegressor


class Design(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    noise: float
    quantity: str
    unknowns: tuple[float, float]  # the range of the values that are read backward
    family: str = "gaussian"


DESIGNS = {
    "Michaelis-Menten, 10 rows": Design(
        "v*x/(k + x)", {"v": 10, "k": 3}, np.geomspace(0.3, 12, 10), 0.4, "v/k", (1, 5)
    ),
    "four-parameter logistic, 24 rows": Design(
        "low + (top - low)/(1 + (x/ec50)^hill)",
        {"low": 0.5, "top": 8, "ec50": 3, "hill": 2},
        np.repeat([0, 0.5, 1, 2, 4, 8, 16, 32], 3),
        0.4,
        "ec50*9^(1/hill)",
        (2, 5),
    ),
    "decay, 12 rows, lognormal": Design(
        "a*exp(-k*x)",
        {"a": 50, "k": 0.4},
        np.linspace(0, 12, 12),
        0.25,
        "log(2)/k",
        (3, 9),
        "lognormal",
    ),
}


def curves(seeds: range) -> str:
    rows = []
    for title, design in DESIGNS.items():
        law, X = Expression.parse(design.formula), pd.DataFrame({"x": design.x})
        quantity = Expression.parse(design.quantity).evaluate(design.truth)[0]
        held = defaultdict(list)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            unknown = rng.uniform(*design.unknowns)
            y = law.evaluate({"x": np.append(design.x, unknown), **design.truth})
            errors = rng.normal(0, design.noise, len(y))
            y = y * np.exp(errors) if design.family == "lognormal" else y + errors
            model = FormulaRegressor(design.formula, family=design.family, random_state=seed)
            for name, row in model.fit(X, y[:-1]).constants_.iterrows():
                held[f"`{name}`"].append(row["lower"] <= design.truth[name] <= row["upper"])
            found, read = model.derive(design.quantity), model.invert(y[-1]).iloc[0]
            held[f"`{design.quantity}`"].append(found.lower <= quantity <= found.upper)
            held["`invert`"].append(read["lower"] <= unknown <= read["upper"])
        rows += [[title, name, _share(each)] for name, each in held.items()]
    return markdown_table(["design", "interval of", "covers"], rows)


def groups(seeds: range) -> str:
    """12 subjects of 6 rows, whose `top` differs and whose `k` does not."""
    t, subject = np.tile(np.linspace(0, 5, 6), 12), np.repeat(range(12), 6)
    X, held = pd.DataFrame({"t": t, "subject": subject}), defaultdict(list)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        tops = rng.normal(10, 1, 13)
        y = rng.normal(tops[subject] * np.exp(-0.4 * t), 0.6)
        formula = "top[subject]*exp(-k[subject]*t)" if seed % 2 else "top[subject]*exp(-k*t)"
        model = FormulaRegressor(formula, pool=True, random_state=seed).fit(X, y)
        if seed % 2:
            for name in ("top", "k"):
                held[f"p < 0.05 for `{name}`"].append(model.groups_["p_value"][name] < 0.05)
            continue
        lower, upper = model.constants_["lower"], model.constants_["upper"]
        own = [f"top[{number}]" for number in range(12)]
        held["`top[subject]` covered"].extend((lower[own] <= tops[:12]) & (tops[:12] <= upper[own]))
        for name, truth in (("top", 10), ("k", 0.4)):
            held[f"`{name}` covered"].append(lower[name] <= truth <= upper[name])
        low, high = model.predict_interval(pd.DataFrame({"t": [0], "subject": [99]}))
        held["a new subject's first row covered"].append(
            low[0] <= rng.normal(tops[12], 0.6) <= high[0]
        )
    return markdown_table(["event", "share"], [[name, _share(each)] for name, each in held.items()])


def _share(events: list[bool]) -> str:
    return f"{100 * np.mean(events):.1f}%"
