"""Draw the manual's plots from real fits. Run `python docs/figures.py` in the checkout's root."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fewterms import FormulaRegressor, SymbolicRegressor, plots


def example(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(f"examples/{name}.csv")
    return table.drop(columns=target), table[target]


def save(figure: Figure, name: str) -> None:
    figure.savefig(f"docs/{name}.png", dpi=100, metadata={"Software": None})


def overview() -> None:
    figure = Figure(figsize=(11, 3), layout="constrained")
    law, subjects, nothing = figure.subplots(1, 3)
    X, y = example("lab", "rate")
    sigma = X.pop("rate_error")
    model = SymbolicRegressor(random_state=0).fit(X, y, sigma=sigma)
    plots.plot_fit(model, X, y, sigma=sigma, ax=law)
    law.set_title(f"A law\n{model.short_expression_}", size=10)

    X, y = example("subjects", "level")
    model = SymbolicRegressor(by="subject", random_state=0).fit(X, y)
    plots.plot_fit(model, X, y, ax=subjects).get_legend().remove()
    subjects.set_title(f"One law for all subjects\n{model._shown_formula}", size=10)

    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(25, 2)), columns=["x", "y"])
    model = SymbolicRegressor(random_state=0).fit(noise[["x"]], noise["y"])
    plots.plot_fit(model, noise[["x"]], noise["y"], ax=nothing)
    nothing.set_title(f"Pure noise\n{model.notes_[0].partition(':')[0]}", size=10)
    save(figure, "overview")


def own_formula(name: str, table: str, target: str, formula: str) -> None:
    figure, (X, y) = Figure(figsize=(6, 3.4), layout="constrained"), example(table, target)
    plots.plot_fit(FormulaRegressor(formula, random_state=0).fit(X, y), X, y, ax=figure.subplots())
    save(figure, f"guides/{name}")


if __name__ == "__main__":
    overview()
    own_formula("calibration-curve", "standards", "signal", "logistic4(dose)")
    own_formula("many-subjects", "subjects", "level", "top[subject]*exp(-k[subject]*hours)")
